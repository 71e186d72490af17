"""Predicts whether tonight's work will meet its deadline, from the forecast and from what has happened so far."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from duly.engine.forecast import select_tasks
from duly.engine.forecast.simulate import Simulation
from duly.engine.forecast.snapshot import read, sandbox
from duly.model.runs.state import RunState
from duly.store import snapshot
from duly.store.database import Store
from duly.store.definitions import tasks
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.text import format_micros, plural
from duly.timing.instants import HOUR, MINUTE, Micros
from duly.transitions.alerts.audience import seen_with
from duly.transitions.alerts.deadlines import Deadline
from duly.transitions.alerts.due_work import GAVE_WAY, ON_PURPOSE, DueWork, Settled, Status, Undone, chain_of
from duly.transitions.runs.waits import WaitReason

_LOOK_PAST = 12 * HOUR


class Prediction(NamedTuple):
    deadline: Deadline
    at: Micros
    """When the deadline next falls."""
    on_time: bool
    text: str
    ends_at: Micros | None = None
    run_id: int | None = None
    """The real run that is to blame."""


class _Night(NamedTuple):
    """What has really happened since a deadline last fell."""

    deadline: Deadline
    since: Micros
    at: Micros
    chain: dict[str, TaskRecord]
    status: Status
    failed: list[Undone]
    ended: list[RunRecord]
    visible: set[str]
    """The tasks of the chain whose runs an alert may quote."""


class _Forecast(NamedTuple):
    runs: list[RunRecord]
    waits: Mapping[int, WaitReason]
    durations: Mapping[str, Micros]
    real_ids: set[int]
    left_out: set[str]


def predict(store: Store, deadlines: Sequence[Deadline], concurrency: int) -> list[Prediction]:
    """Return a prediction for each deadline that has work due and enough history. It writes nothing."""
    with store.read() as tx:
        nights = [night for deadline in deadlines if (night := _so_far(tx, deadline))]
        if not nights:
            return []
        names, until = {night.deadline.task for night in nights}, max(night.at for night in nights) + _LOOK_PAST
        selection = select_tasks.choose(tx, tx.now, until, lambda name, _: name in names, alone=False)
        initial = read(tx, selection)
    with sandbox(initial, selection, concurrency) as tx:
        simulation = Simulation(tx, initial.durations, selection.max_per_task, None)
        reached = simulation.run_until(initial.now, until, selection.budget)
        rows = snapshot.all_runs(tx)
        waits = simulation.still_waiting(reached, rows)
    rows = [run._replace(ended_at=run.ended_at or simulation.ends.get(run.id)) for run in rows]
    left_out = {*selection.left_out, *simulation.dropped}
    forecast = _Forecast(rows, waits, initial.durations, initial.real_ids, left_out)
    return [found for night in nights if reached >= night.at and (found := _judge(night, forecast))]


def _so_far(tx: Tx, deadline: Deadline) -> _Night | None:
    task = tasks.get(tx, deadline.task)
    if task is None or task.revision is None or task.paused_at:
        return None
    since = deadline.last_until(tx.now)
    work, chain = DueWork(tx, since, tx.now + 1), chain_of(tx, task)
    undone = [status for name in chain if isinstance(status := work.of(name), Undone)]
    failed = [each for each in undone if each.run and each.run.ended_at]
    ended = [run for name in chain for run in work.records(name) if run.state == RunState.SUCCEEDED]
    sees = seen_with(tx, task.project, task.name)
    visible = {name for name, each in chain.items() if sees(each.project, name)}
    return _Night(deadline, since, deadline.after(tx.now), chain, deadline.status(work, task), failed, ended, visible)


def _judge(night: _Night, forecast: _Forecast) -> Prediction | None:
    deadline, name = night.deadline, night.deadline.task
    its_deadline, ahead = deadline.describe(night.at), _runs_of(night, forecast)
    own = [run for run in ahead if run.task == name and _entry_of(run) == deadline.entry]
    last = max(own, key=lambda run: (run.occurrence, run.id), default=None)

    def miss(cause: str, run_id: int | None) -> Prediction:
        return Prediction(deadline, night.at, False, f"{name} will miss {its_deadline}: {cause}.", None, run_id)

    if last is None and night.status is Settled.DONE:
        return Prediction(deadline, night.at, True, f"{name} has finished before {its_deadline}.")
    if last is None or last.started_at is None:
        may_run_again = {run.task for run in ahead if run.started_at} | forecast.left_out
        failed = night.failed if last or isinstance(night.status, Undone) else []
        if cause := next((each for each in failed if each.task.name not in may_run_again), None):
            is_visible = cause.task.name in night.visible
            return miss(cause.describe(with_detail=is_visible), cause.run.id if cause.run and is_visible else None)
    if any(run.started_at is not None and run.task not in forecast.durations for run in ahead):
        return None
    delay, late = _latest(night, forecast, ahead)
    is_visible = late is not None and late.task in night.visible
    run_id = late.id if late and is_visible and (late.id in forecast.real_ids or late in night.ended) else None
    lateness = f"; {late.task} is {_about(delay)} late" if late else ", even if every task takes its usual time"
    if last and last.started_at is not None and last.ended_at is not None:
        on_time, end = last.ended_at <= night.at, deadline.describe_end(last.ended_at, night.at)
        text = f"{name} will end at about {end}, {'before' if on_time else 'after'} {its_deadline}"
        return Prediction(
            deadline, night.at, on_time, f"{text}." if on_time else f"{text}{lateness}.", last.ended_at, run_id
        )
    if last is None and not night.chain[name].untimed:
        return None
    for run in ahead:
        if (wait := forecast.waits.get(run.id)) and wait.cause not in ("paused", "starting", "condition"):
            return miss(f"{run.task} will not start, as it waits for {wait.text.partition(':')[0]}", run_id)
        if run.reason == "condition" and any(_ends_after(other, run) for other in ahead):
            return miss(f"{run.task} will give up waiting for its condition{lateness}", run_id)
    return None


def _runs_of(night: _Night, forecast: _Forecast) -> list[RunRecord]:
    """Return the simulated runs of the chain that go back to work which is due before the deadline."""
    first_due: dict[int | None, Micros] = {}
    for run in sorted(forecast.runs, key=lambda run: run.id):
        cause = run.options.cause
        first_due[run.id] = first_due.get((cause and cause["run_id"]) or run.options.first_chunk_id, run.occurrence)
    counted = (run for run in forecast.runs if run.reason not in ON_PURPOSE | GAVE_WAY and not run.draft)
    return [run for run in counted if run.task in night.chain and night.since <= first_due[run.id] < night.at]


def _latest(night: _Night, forecast: _Forecast, ahead: Iterable[RunRecord]) -> tuple[Micros, RunRecord | None]:
    """Return the greatest delay that a run of the chain adds by itself, and that run."""
    newest = {run.task: run for run in sorted((*night.ended, *ahead), key=lambda run: run.occurrence) if run.started_at}
    delays = [
        (run.ended_at - run.due_at - forecast.durations.get(run.task, 0), run)
        for run in newest.values()
        if run.ended_at is not None and not run.options.condition_wait
    ]
    delay, run = max(delays, key=lambda each: each[0], default=(0, None))
    return (delay, run) if run and delay > forecast.durations.get(run.task, 0) // 20 else (0, None)


def _ends_after(run: RunRecord, skipped: RunRecord) -> bool:
    return run.started_at is not None and run.task != skipped.task and (run.ended_at or 0) > (skipped.ended_at or 2**62)


def _entry_of(run: RunRecord) -> tuple[str, str] | None:
    return (origin.name, origin.entry) if (origin := run.options.timetable) else None


def _about(delay: Micros) -> str:
    return plural(round(delay / MINUTE), "minute") if MINUTE <= delay < 2 * HOUR else format_micros(delay)
