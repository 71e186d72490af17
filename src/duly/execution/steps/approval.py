"""The `approve` step as an attempt sees it: a question with which the attempt ends."""

import re

from duly.execution.actions.templating import PLACEHOLDER, as_text
from duly.execution.scope import Scope
from duly.model.runs.outcome import Outcome
from duly.model.tasks.approval import ApproveSpec


def ask(spec: ApproveSpec, scope: Scope) -> Outcome:
    """Return the outcome that has the run wait for an answer. References to secrets stay as they are written."""
    job = scope.attempt.job
    values = {"task": job.task, "business_date": job.business_date, **scope.params, "run_id": job.run_id}

    def value_of(found: re.Match[str]) -> str:
        return as_text(values[found[1]]) if found[1] in values and not found[2] else found[0]

    question = spec.message and scope.attempt.one_line(PLACEHOLDER.sub(value_of, spec.message))
    return Outcome("failed", "approval", approval=(scope.step or "", spec.model_copy(update={"message": question})))
