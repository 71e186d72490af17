"""Cancelling or failing a run before its job has ended."""

from duly.model.runs.options import StopRequest
from duly.model.runs.outcome import Outcome
from duly.model.runs.state import RunState
from duly.store.alerts.monitoring import PendingRun
from duly.store.runs import runs
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.runs.claimed import RunEnd
from duly.transitions.runs.end import FailureCheck, end_runs


def stop_run(
    tx: Tx,
    now: Micros,
    run: RunRecord | PendingRun,
    stop: StopRequest,
    *,
    alerted: bool = False,
    check_failure: FailureCheck | None = None,
) -> None:
    """Stop a locked, pending run. A queued one ends now, and a running one once its worker has stopped the job."""
    if run.state == RunState.RUNNING:
        if run.stop is None or stop.state == "cancelled":  # it outranks a failure, which would be retried
            runs.update(tx, run.id, stop=stop)
        tx.signal("control")
    elif not run.options.undo_only:  # what an atomic run left behind must still be undone
        end_runs(tx, now, [RunEnd(run, Outcome(*stop), now, alerted=alerted)], check_failure)
        tx.signal("work")
