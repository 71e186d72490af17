"""The chunks of a backfill. With `--downstream`, the followers take each chunk before the next one begins."""

from collections.abc import Sequence
from datetime import timedelta

from duly.model.tasks.task import Task
from duly.model.tasks.window import WindowSpec, chunk_end
from duly.store.runs import backfills, runs
from duly.store.tables.runs import BackfillRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros, span
from duly.timing.zones import zone
from duly.transitions.runs import followers


def group_of(tx: Tx, backfill: BackfillRecord) -> list[BackfillRecord]:
    """Return the backfills that go together with this one: the root first, and each after those that it follows."""
    root = backfills.get(tx, backfill.root_id) if backfill.root_id else backfill
    if root is None or not (names := followers.downstream_of(tx, root.task)):
        return [backfill]
    found = backfills.of_span(tx, names, root.span_start, root.span_end)
    by_task = {each.task: each for each in found if each.root_id == root.id}
    group = [root, *(by_task[name] for name in names if name in by_task)]
    return group if any(each.id == backfill.id for each in group) else [backfill]  # it may follow no longer


def pending_chunk(tx: Tx, group: Sequence[BackfillRecord]) -> int | None:
    """Return the id of the chunk that is queued or running. With none, an unfinished backfill has stopped."""
    ids = {each.id for each in group}
    pending = runs.pending_of(tx, [each.task for each in group])
    return next((run.id for run in pending if run.options.backfill_id in ids), None)


def next_in_turn(tx: Tx, group: Sequence[BackfillRecord]) -> BackfillRecord | None:
    """Return the backfill whose chunk is to run next, or None if all are finished."""
    definitions = followers.deployed(tx, [each.task for each in group])
    for each in reversed(group):
        is_open = each.reached < each.span_end and each.task in definitions
        if is_open and not waits_for(group, each, next_end(group, each, definitions)):
            return each
    return None


def waits_for(group: Sequence[BackfillRecord], backfill: BackfillRecord, end: Micros) -> str | None:
    """Return a task that has to reach `end` before this backfill may."""
    earlier = group[: [each.id for each in group].index(backfill.id)]
    return next((each.task for each in earlier if each.reached < end), None)


def next_end(group: Sequence[BackfillRecord], backfill: BackfillRecord, definitions: dict[str, Task]) -> Micros:
    """Return where the next chunk ends: as the root's does, unless a follower's own `align` or `max` forbids that."""
    root, task = group[0], definitions[backfill.task]
    end = _end(definitions[root.task], backfill, root.chunk)
    if backfill.id == root.id:
        return end
    longest = task.window.max if task.window and not root.chunk else None
    return _end(task, backfill, min(end - backfill.reached, span(longest)) if longest else end - backfill.reached)


def _end(task: Task, backfill: BackfillRecord, length: Micros | None) -> Micros:
    spec = task.window or WindowSpec()
    if length:
        spec = spec.model_copy(update={"max": timedelta(microseconds=length)})
    return chunk_end(spec, backfill.reached, backfill.span_end, zone(task.timezone or "UTC"))
