"""Sends each channel's daily report."""

from duly.model.settings import Settings
from duly.store.database import Store
from duly.timing.instants import MINUTE, Micros
from duly.transitions.report import build, send

_INTERVAL = 5.0
_AFTER_START = MINUTE


class DailyReports:
    """Any number of nodes may check: the store lets one of them post each report."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._started_at: Micros | None = None

    def step(self) -> float:
        with self._store.read() as tx:
            self._started_at = min(self._started_at or tx.now, tx.now)
            due = send.due(tx, tx.now)
        for report in due:
            # After an outage, the scheduler first has to record what became of the work.
            if report.due_at < self._started_at and tx.now - self._started_at < _AFTER_START:
                continue
            with self._store.read() as tx:
                findings = build.build_for_projects(tx, self._settings, report.spec.projects, report.since)
            with self._store.write() as tx:
                send.post_daily(tx, tx.now, report, findings)
        return _INTERVAL
