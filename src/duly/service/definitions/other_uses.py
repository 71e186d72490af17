"""Finding the drafts and current periods that use a definition. Unlike deployed definitions, they have no links."""

from collections.abc import Collection, Iterator

from pydantic import ValidationError

from duly.model.bundle import Kind
from duly.model.tasks.references import references
from duly.model.tasks.task import Task
from duly.service.context import ServiceContext
from duly.service.timetables.queries import sees_timetable
from duly.store.definitions import revisions, tasks
from duly.store.timetables import entries, timetables
from duly.store.transaction import Tx


def uses_outside_definitions(ctx: ServiceContext, tx: Tx, kind: Kind, names: Collection[str]) -> list[str]:
    """Return a warning for each draft, and each entry of a current period, that needs one of these."""
    return [*_drafts(ctx, tx, kind, names), *_entries(ctx, tx, kind, names)]


def _drafts(ctx: ServiceContext, tx: Tx, kind: Kind, names: Collection[str]) -> Iterator[str]:
    for task, body in sorted(revisions.drafts(tx, tasks.names(tx, ctx.actor.visibility)).items()):
        try:
            used = {each.name for each in references(Task.model_validate(body.data())) if each.kind == kind}
        except ValidationError:  # such as one whose plugin is not installed here
            continue
        # A lock needs no definition.
        for name in () if kind == "lock" or (kind == "task" and task in names) else sorted(used.intersection(names)):
            yield f"The draft of {task} uses the {kind} {name}, and needs a change before it is deployed."


def _entries(ctx: ServiceContext, tx: Tx, kind: Kind, names: Collection[str]) -> Iterator[str]:
    effect = {"task": "will be skipped", "calendar": "keeps the open or closed day that it has now"}.get(kind)
    for timetable, state in timetables.everything(tx).items() if effect else ():
        if state.period_id and sees_timetable(ctx, tx, timetable):
            for row in entries.of_periods(tx, timetable, state.period_id, state.period_id):
                if row.state == "waiting" and (name := row.spec.get(kind)) in names:
                    yield f"In this period of {timetable}, the entry {row.name} uses the {kind} {name}, and {effect}."
