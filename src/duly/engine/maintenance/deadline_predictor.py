"""Alerts when the forecast shows that a deadline will be missed, and when the night has recovered."""

import time

from duly.engine.forecast.predict import Prediction, predict
from duly.model.settings import Settings
from duly.store import meta
from duly.store.alerts import alert_state, monitoring
from duly.store.database import Store
from duly.store.transaction import Tx
from duly.timing.instants import SECOND, Micros
from duly.transitions.alerts import alerts, deadlines
from duly.transitions.alerts.alerts import Alert
from duly.transitions.alerts.deadlines import Deadline

_SHORTEST, _LONGEST = 1.0, 60.0
_IDLE = 5.0


class DeadlinePredictor:
    """Has a loop of its own and simulates outside any transaction, so that it holds up nothing."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._concurrency = settings.concurrency
        self._generation: str | None = ""
        self._deadlines: list[Deadline] = []
        self._checked_at: Micros = 0
        self._interval = 0.0

    def step(self) -> float:
        with self._store.read() as tx:
            if (generation := meta.generation(tx)) != self._generation:
                self._deadlines = [each for each in deadlines.everything(tx) if each.rule.predict]
                self._generation, self._checked_at = generation, 0
        if self._deadlines and not 0 <= tx.now - self._checked_at < self._interval * SECOND:
            began = time.thread_time()
            self._report(predict(self._store, self._deadlines, self._concurrency))
            # It checks more often as a deadline comes near, and takes no more than a twentieth of a core.
            nearest = (min(each.after(tx.now) for each in self._deadlines) - tx.now) / SECOND
            self._interval = max(min(nearest / 100, _LONGEST), _SHORTEST, 20 * (time.thread_time() - began))
            self._checked_at = tx.now
        return min(self._interval, _IDLE) if self._deadlines else _IDLE

    def _report(self, predictions: list[Prediction]) -> None:
        keys = [each.deadline.key for each in predictions]
        with self._store.read() as tx:
            warned = alert_state.in_cooldown(tx, tx.now, "predicted", keys)
            recovered = alert_state.in_cooldown(tx, tx.now, "recovered", keys)
        for each in predictions:
            if each.on_time == (each.deadline.key in warned) and each.deadline.key not in recovered:
                with self._store.write() as tx:
                    _alert_once(tx, tx.now, each)


def _alert_once(tx: Tx, now: Micros, prediction: Prediction) -> None:
    deadline, on_time = prediction.deadline, prediction.on_time
    is_first = alert_state.start_cooldown(tx, now, "recovered" if on_time else "predicted", deadline.key, prediction.at)
    if is_first and (task := monitoring.task_health(tx, [deadline.task]).get(deadline.task)):
        subject = f"{task.task} {'is on time again for' if on_time else 'will miss'} {deadline.describe(prediction.at)}"
        run_id, to = None if on_time else prediction.run_id, alerts.notify_of(task.definition).to
        alert = Alert(
            "recovery" if on_time else "prediction", task.task, task.project, subject, prediction.text, run_id, to
        )
        alerts.post(tx, now, [alert])
