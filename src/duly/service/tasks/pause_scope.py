"""Which tasks a pause is for, and whether one was paused by itself or with others, as the audit trail records."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import groupby

from duly.errors import BadValue, NotFound
from duly.service.context import ServiceContext
from duly.store.admin import audit
from duly.store.definitions import tasks
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.alerts.alerts import SYSTEM_ACTOR

# The details of a pause in the audit trail.
WITH_ALL = "with all tasks"
WITH_PROJECT = "with its project"
BY_NAME = "by name"
SAVED_AS_PAUSED = "saved as paused"

EDITING = "Its schedule is being edited."
"""The reason of the pause that the schedule editor offers. Any other pause takes its place."""


def chosen_tasks(ctx: ServiceContext, tx: Tx, names: Sequence[str], project: str | None, everything: bool) -> list[str]:
    if sum((bool(names), project is not None, everything)) != 1:
        raise BadValue("Name some tasks, or a project, or ask for all: exactly one of the three.")
    if names:
        return [row.name for row in ctx.tasks(tx, names)]
    chosen = tasks.names(tx, ctx.visibility(project))
    if project is not None and not chosen:
        raise NotFound(f"No task is in the project {project!r}. `duly list` shows the projects.")
    return chosen


def scope_of(names: Sequence[str], everything: bool) -> str:
    return WITH_ALL if everything else BY_NAME if names else WITH_PROJECT


def pause_scopes(tx: Tx, names: Collection[str]) -> dict[str, str | None]:
    """Return the detail of each task's latest pause, inferred where an older version recorded none."""
    details = audit.pause_details(tx, names)
    inferred = _infer_scopes(tx) if None in details.values() else {}
    return {name: detail or inferred.get(name) for name, detail in details.items()}


def _infer_scopes(tx: Tx) -> dict[str, str | None]:
    """Replay the pauses. Two or more made together are wide if they left no task, or none of their project, active."""
    existing = tasks.named(tx, tasks.names(tx))
    active: dict[str, dict[str, Micros]] = defaultdict(dict)  # when each task was created, by project
    for task in existing.values():
        active[task.project][task.name] = task.created_at
    scopes: dict[str, str | None] = {}

    def all_paused(project: str, at: Micros) -> bool:
        return all(created_at > at for created_at in active[project].values())

    entries = audit.pauses_and_resumes(tx)
    for (action, at, actor, _, detail), group in groupby(
        entries, lambda e: (e.action, e.at, e.actor, e.reason, e.detail)
    ):
        together = list(group)
        for task in (existing[entry.name] for entry in together if entry.name in existing):
            if action == "pause":
                active[task.project].pop(task.name, None)
            else:
                active[task.project][task.name] = task.created_at
        scope = None
        if action == "pause" and detail is None and actor != SYSTEM_ACTOR and len(together) > 1:
            project, *others = {entry.project for entry in together}
            if all(all_paused(each, at) for each in active):
                scope = WITH_ALL
            elif project and not others and all_paused(project, at):
                scope = WITH_PROJECT
        scopes |= {entry.name: scope for entry in together}
    return scopes
