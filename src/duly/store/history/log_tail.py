"""Finding the lines that are new. It goes by ids and by the runs that were pending, since instants may arrive late."""

from collections import deque
from collections.abc import Iterator

import sqlalchemy as sa

from duly.model.runs.log import CLOSING, OUTPUT, AttemptSummary, LogEntry, LogFilter, LogPosition
from duly.store.history.log_search import LINES, SUMMARIES, read_lines, scope
from duly.store.tables.runs import logs, runs
from duly.store.transaction import Tx
from duly.timing.instants import MINUTE, Micros

_MAX_IN_FLIGHT = 20_000


class NewIds:
    """Finds new ids. On PostgreSQL a lower id may commit after a higher one, so a gap is watched for a while."""

    def __init__(self, tx: Tx, column: sa.Column[int]) -> None:
        self._column = column
        self._gap_timeout = 0 if tx.dialect.name == "sqlite" else 2 * MINUTE
        highest = tx.value(sa.select(sa.func.max(column))) or 0
        self._floor = max(0, highest - _MAX_IN_FLIGHT) if self._gap_timeout else highest
        self._seen: set[int] = set()
        self._highs: deque[tuple[Micros, int]] = deque()
        self.take(tx.now, self.look(tx))

    def look(self, tx: Tx) -> set[int]:
        return set(tx.values(sa.select(self._column).where(self._column > self._floor))) - self._seen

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
        pending = tx.all(AttemptSummary, SUMMARIES.where(*scope(tx, runs, wanted), runs.c.ended_at.is_(None)))
        self.pending: dict[int, LogPosition | None] = {
            run.id: next((it.position for it in run.lines()), None) for run in pending
        }
        """Each with the opening line that has been read, if any."""

    def read(self, tx: Tx) -> list[LogEntry]:
        """Return what has come since the last call, oldest first. A call that fails loses nothing."""
        line_ids, run_ids = self._lines.look(tx), self._runs.look(tx)
        query = LINES.where(tx.among(logs.c.id, line_ids), *scope(tx, logs, self._wanted)).order_by(logs.c.id)
        stored = read_lines(tx, query) if line_ids else []
        reopened = {entry.position.run_id for entry in stored if entry.position.rank == CLOSING}
        moving = run_ids | reopened | self.pending.keys()
        summaries = SUMMARIES.where(tx.among(runs.c.id, moving), *scope(tx, runs, self._wanted))
        rows = tx.all(AttemptSummary, summaries) if moving else []
        seen, had_ended = set(self.pending.values()), reopened - run_ids - self.pending.keys()
        found = [*_unseen(stored, had_ended), *(it for run in rows for it in run.lines())]
        new = [entry for entry in found if entry.position not in seen and self._wanted.matches(entry)]
        self._lines.take(tx.now, line_ids)
        self._runs.take(tx.now, run_ids)
        self.pending = {run.id: next((it.position for it in run.lines()), None) for run in rows if run.ended_at is None}
        return sorted(new, key=lambda entry: entry.position.key(self._wanted.run is not None))


def _unseen(stored: list[LogEntry], had_ended: set[int]) -> Iterator[LogEntry]:
    """Retrying an ended run stores the two lines that its row has yielded already."""
    for entry in stored:
        if entry.position.rank == OUTPUT or entry.position.run_id not in had_ended:
            yield entry
        elif entry.position.rank == CLOSING:
            had_ended.remove(entry.position.run_id)
