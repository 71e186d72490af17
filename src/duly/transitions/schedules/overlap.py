"""Applying `overlap` and `max_queued` to new occurrences."""

from collections.abc import Collection, Mapping

from duly.model.runs.options import StopRequest
from duly.model.runs.state import RunState
from duly.model.schedules.spec import ScheduleSpec
from duly.store.definitions.tasks import RunTemplate
from duly.store.runs import pending
from duly.store.runs.new_runs import RunTrigger
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog
from duly.transitions.runs.enqueue import SkippedOccurrence
from duly.transitions.runs.stop import stop_run

_REPLACED = StopRequest("cancelled", "replaced", "A later occurrence replaced it.")


class OverlapCheck:
    """Compares new occurrences of locked tasks with their pending runs. It waits for no run's row."""

    def __init__(self, tx: Tx, now: Micros, specs: Mapping[str, ScheduleSpec]) -> None:
        self._tx = tx
        self._now = now
        self._specs = specs
        external = catalog.current(tx).external  # Duly can neither hold nor stop such a job
        specs = {task: spec for task, spec in specs.items() if task not in external}
        self._limits = limits = {task: limit for task, spec in specs.items() if (limit := spec.queue_limit)}
        self._waiting = pending.count_waiting(tx, limits, max(limits.values(), default=0))
        exclusive = [task for task, spec in specs.items() if spec.overlap_policy in ("skip", "replace")]
        self._started = _in_the_way(tx, exclusive)
        replacing = {task: ids for task, ids in self._started.items() if specs[task].overlap_policy == "replace"}
        self._to_replace = pending.try_lock(tx, [run_id for ids in replacing.values() for run_id in ids])
        self.busy = {task for task, ids in replacing.items() if set(ids) - self._to_replace.keys()}
        """The tasks to leave for later: another transaction holds a run that they would replace."""

    def apply(self, template: RunTemplate, trigger: RunTrigger) -> SkippedOccurrence | None:
        """Return the occurrence's skip, or else count it as queued and stop the runs that it replaces."""
        task, spec = template.task, self._specs[template.task]
        if task in self._started and spec.overlap_policy == "skip":
            message = "An earlier run had started and not ended."
            return SkippedOccurrence(template, trigger, RunState.SKIPPED, "overlap", message)
        if (waiting := self._waiting.get(task)) is not None:
            if waiting >= self._limits[task]:
                message = f"{spec.queue_limit} earlier runs were still waiting to start."
                return SkippedOccurrence(template, trigger, RunState.SKIPPED, "max_queued", message)
            self._waiting[task] += 1
        for run_id in self._started.pop(task, ()):
            if (run := self._to_replace[run_id]).ended_at is None:
                stop_run(self._tx, self._now, run, _REPLACED)
        return None


def _in_the_way(tx: Tx, names: Collection[str]) -> dict[str, list[int]]:
    """Return the runs that would have to end for a new one to start. With `concurrency`, those are the oldest."""
    concurrent = catalog.current(tx).concurrent_tasks
    found = pending.started(tx, [task for task in names if task not in concurrent])
    for task, ids in pending.running(tx, [task for task in names if task in concurrent]).items():
        if (too_many := len(ids) - concurrent[task]) >= 0:
            found[task] = ids[: too_many + 1]
    return found
