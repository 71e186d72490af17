from typing import Literal

from duly.store.runs import runs
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros


def stop_run(tx: Tx, now: Micros, run: Row, state: Literal["cancelled", "failed"], reason: str, message: str) -> None:
    """End a locked, pending run. A queued one is cancelled now; a running one ends in `state` once its job has."""
    if run.state == "running":
        if run.stop is None or state == "cancelled":  # a cancel outranks a failure, which would be retried
            runs.update(tx, run.id, stop={"state": state, "reason": reason, "message": message})
        tx.signal("control")
    elif not (run.extras or {}).get("undo_only"):  # what an atomic run left behind must still be taken back
        runs.update(tx, run.id, state="cancelled", reason=reason, message=message, ended_at=now, not_before=None)
        tx.signal("work")
