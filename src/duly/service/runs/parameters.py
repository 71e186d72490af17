"""Checks the parameters of a start by hand against what the task declares."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from duly.errors import Forbidden
from duly.model.permissions import Actor
from duly.model.secrets import verbatim
from duly.model.tasks.inputs import read_inputs
from duly.model.tasks.task import Task
from duly.store.definitions import revisions
from duly.store.definitions.revisions import RevisionBody
from duly.store.tables.base import from_json
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.timing.text import did_you_mean, shown
from duly.transitions.definitions import parsed

# As a variable, a placeholder or a parameter of SQL. The text is JSON, in which a quote comes before its own colons.
_USE = re.compile(r'DULY_PARAM_(\w+)|(?<!\$)\{(\w+)[:}]|(?<![:"\w]):(\w+)')


def check_stored_params(tx: Tx, row: TaskRecord, params: Mapping[str, Any] | None, *, literal: bool = False) -> None:
    """Raise BadValue unless these parameters fit the inputs of the task's deployed revision."""
    body = revisions.get(tx, row.name, row.revision or 0)
    if body and (inputs := parsed.definition(body.definition).inputs):
        others = [*(from_json(body.params) or ()), *(["item"] if row.kind == "file" else ())]
        read_inputs(row.name, inputs, verbatim(params or {}) if literal else params or {}, others=others)


class ParameterCheck:
    """Checks any number of starts of one revision. `warnings` collects what is odd but allowed."""

    def __init__(
        self, tx: Tx, actor: Actor, name: str, body: RevisionBody, pins: Mapping[str, int] | None, *, has_file: bool
    ) -> None:
        self.warnings: dict[str, None] = {}
        self._tx, self._actor, self._name, self._body, self._pins = tx, actor, name, body, pins or {}
        self._own = [*(from_json(body.params) or ()), *(["item"] if has_file else ())]
        self._seen: set[tuple[str, ...]] = set()
        try:
            self._task: Task | None = parsed.definition(body.definition)
        except ValueError:  # the claim reports that
            self._task = None

    def check(self, params: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
        """Return the parameters for the run, with its inputs read and their defaults added."""
        task, given = self._task, params or {}
        inputs = task.inputs if task else {}
        if not self._actor.can("operator"):
            for name in (name for name in given if name not in inputs and (name in self._own or not inputs)):
                raise Forbidden(
                    f"{shown(name)} is not one of the inputs of {self._name}, "
                    f"and {self._actor.name} is a starter, who can give no other parameter. Ask an operator."
                )
        if inputs:
            others = self._own if self._actor.can("operator") else ()
            params = given = read_inputs(self._name, inputs, verbatim(given), others=others)
        if task and (names := tuple(given)) not in self._seen:
            if task.signature:
                self.warnings |= dict.fromkeys(task.signature.check(self._name, names, self._own))
            elif not inputs:
                self.warnings |= dict.fromkeys(self._unknown(name for name in names if name not in self._own))
            self._seen.add(names)
        return params

    def _unknown(self, names: Iterable[str]) -> Iterable[str]:
        for name in map(str, names):
            if re.sub(r"\W", "_", name).lower() not in self._used and name != "business_date":
                hint = did_you_mean(name, [*self._own, *self._used]) or " If the job reads it, add it to 'params'."
                yield f"{self._name} has no parameter {shown(name)}, so it may have no effect.{hint}"

    @cached_property
    def _used(self) -> set[str]:
        """The parameters that the task, its steps and their tasks define or visibly use, in lower case."""
        bodies = [self._body, *(revisions.get(self._tx, *pin) for pin in self._pins.items())]
        names: set[str] = set()
        for body in filter(None, bodies):
            data = body.data()
            names |= {name for found in _USE.findall(body.definition) for name in found if name}
            names |= {name for part in (data, *data.get("steps", ())) for name in part.get("params", ())}
            names |= data.get("inputs", {}).keys()
        return {re.sub(r"\W", "_", name).lower() for name in names}
