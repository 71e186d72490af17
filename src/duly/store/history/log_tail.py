"""Finding the lines that are new. It uses ids and the runs that were pending, since instants may arrive late."""

from collections import deque
from collections.abc import Iterable, Iterator

import sqlalchemy as sa

from duly.model.runs.log import CLOSING, OUTPUT, AttemptSummary, LogEntry, LogFilter, LogPosition
from duly.store.history.log_search import LINES, SUMMARIES, read_lines, scope
from duly.store.runs import come_due
from duly.store.sql import indexed_by
from duly.store.tables.runs import logs, runs
from duly.store.transaction import Tx
from duly.timing.instants import MINUTE, SECOND, Micros

_MAX_IN_FLIGHT = 20_000
_WATCH_AHEAD = MINUTE
"""A run that is due later than this is not watched. If it ends early, it is found by the time of its end."""
_COMMITS_WITHIN = 10 * SECOND


class NewIds:
    """Finds new ids. On PostgreSQL a lower id may commit after a higher one, so a gap is watched for a while."""

    def __init__(self, tx: Tx, column: sa.Column[int]) -> None:
        self._column = column
        self._gap_timeout = 0 if tx.dialect.name == "sqlite" else 2 * MINUTE
        highest = tx.value(sa.select(sa.func.max(column))) or 0
        self._floor = max(0, highest - _MAX_IN_FLIGHT) if self._gap_timeout else highest
        self._seen: set[int] = set()
        self._highs: deque[tuple[Micros, int]] = deque()
        self.take(tx.now, self.unseen(tx))

    def unseen(self, tx: Tx) -> set[int]:
        return set(tx.values(sa.select(self._column).where(self._column.between(self._floor + 1, 2**62)))) - self._seen

    def take(self, now: Micros, ids: set[int]) -> None:
        self._seen |= ids
        if ids:
            self._highs.append((now, max(ids)))
        while self._highs and abs(now - self._highs[0][0]) >= self._gap_timeout:
            self._floor = max(self._floor, self._highs.popleft()[1])
        while self._floor + 1 in self._seen:
            self._floor += 1
        self._seen = {each for each in self._seen if each > self._floor}


class LogTail:
    """Follows the log, as `tail -f` does."""

    def __init__(self, tx: Tx, wanted: LogFilter) -> None:
        self._wanted = wanted
        self._lines = NewIds(tx, logs.c.id)
        self._runs = NewIds(tx, runs.c.id)
        self._since = tx.now - _COMMITS_WITHIN
        self._ended = self._lately_ended(tx)
        self.pending = _pending(self._summaries(tx, self._near(tx)))
        """Each with the opening line that has been read, if any."""

    def read(self, tx: Tx) -> list[LogEntry]:
        """Return what has come since the last call, oldest first. A call that fails loses nothing."""
        line_ids, run_ids = self._lines.unseen(tx), self._runs.unseen(tx)
        query = LINES.where(tx.among(logs.c.id, line_ids), *scope(tx, logs, self._wanted)).order_by(logs.c.id)
        stored = read_lines(tx, query) if line_ids else []
        reopened = {entry.position.run_id for entry in stored if entry.position.rank == CLOSING}
        near, ended = self._near(tx), self._lately_ended(tx)
        rows = self._summaries(tx, run_ids | reopened | self.pending.keys() | near | (ended - self._ended))
        seen, had_ended = set(self.pending.values()), reopened - run_ids - self.pending.keys()
        found = [*_unseen(stored, had_ended), *(it for run in rows for it in run.lines())]
        new = [entry for entry in found if entry.position not in seen and self._wanted.matches(entry)]
        self._lines.take(tx.now, line_ids)
        self._runs.take(tx.now, run_ids)
        self._since, self._ended = max(self._since, tx.now - _COMMITS_WITHIN), ended
        self.pending = _pending(run for run in rows if run.id in near)
        return sorted(new, key=lambda entry: entry.position.key(self._wanted.run is not None))

    def _near(self, tx: Tx) -> set[int]:
        """Return the runs to watch: the one that is asked for, or else those that are pending and due soon."""
        if self._wanted.run is not None:
            return {self._wanted.run}
        return set(tx.values(come_due.ids(tx.now + _WATCH_AHEAD)))

    def _lately_ended(self, tx: Tx) -> set[int]:
        if self._wanted.run is not None:
            return set()
        query = sa.select(runs.c.id).where(runs.c.ended_at.between(self._since, 2**62), runs.c.occurrences == 1)
        return set(tx.values(indexed_by(query, runs, "runs_ended")))

    def _summaries(self, tx: Tx, ids: set[int]) -> list[AttemptSummary]:
        query = SUMMARIES.where(tx.among(runs.c.id, ids), *scope(tx, runs, self._wanted))
        return tx.all(AttemptSummary, query) if ids else []


def _pending(rows: Iterable[AttemptSummary]) -> dict[int, LogPosition | None]:
    return {run.id: next((it.position for it in run.lines()), None) for run in rows if run.ended_at is None}


def _unseen(stored: list[LogEntry], had_ended: set[int]) -> Iterator[LogEntry]:
    """Retrying an ended run stores the two lines that its row has yielded already."""
    for entry in stored:
        if entry.position.rank == OUTPUT or entry.position.run_id not in had_ended:
            yield entry
        elif entry.position.rank == CLOSING:
            had_ended.remove(entry.position.run_id)
