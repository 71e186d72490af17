"""What jobs have to tell the store. It is kept until a commit has taken it, however long the store is away."""

import logging
import time
from collections import defaultdict, deque
from typing import NamedTuple

from duly.errors import StoreUnavailable
from duly.model.runs.outcome import LogLine, Measures, Outcome
from duly.store.database import Store
from duly.store.runs import progress, results
from duly.store.runs.progress import LogRow
from duly.store.transaction import Tx
from duly.timing.instants import SECOND, Micros
from duly.transitions.runs.attempt import Claim
from duly.transitions.runs.finish import AttemptResult, finish_attempts

log = logging.getLogger(__name__)


class Report(NamedTuple):
    claim: Claim
    at: float
    """Monotonic, since this machine's clock may differ from the store's."""
    news: Outcome | Measures | LogLine
    line: int = 0


class ResultBuffer:
    """Any thread may add; only the worker's loop writes."""

    _MOST_AT_ONCE = 5000

    def __init__(self) -> None:
        self._incoming: deque[Report] = deque()
        self._in_hand: list[Report] = []
        self.add = self._incoming.append

    def __bool__(self) -> bool:
        return bool(self._incoming or self._in_hand)

    def write(self, tx: Tx, now: Micros) -> list[Claim]:
        """Returns the claims that have ended. Call `written` once the transaction has committed."""
        room = min(len(self._incoming), self._MOST_AT_ONCE - len(self._in_hand))
        self._in_hand += [self._incoming.popleft() for _ in range(room)]
        return _write(tx, now, self._in_hand)

    def written(self) -> None:
        self._in_hand = []

    def write_apart(self, store: Store) -> None:
        """After a batch failed for a reason other than an outage: write each run alone, so that one harms no other."""
        by_run: dict[int, list[Report]] = defaultdict(list)
        for report in self._in_hand:
            by_run[report.claim.order.id].append(report)
        kept = []
        for run_id, reports in by_run.items():
            endings = [report for report in reports if isinstance(report.news, Outcome)]
            try:
                with store.write() as tx:
                    _write(tx, tx.now, reports)
            except StoreUnavailable:
                raise
            except Exception as error:
                log.exception("What run %d reported cannot be stored", run_id)
                failure = Outcome("failed", "not_recorded", f"Its result could not be stored: {error!a:.300}")
                endings = [report._replace(news=failure) for report in endings]
            kept += endings  # the next step frees their slots; those that were written just now are fenced off
        self._in_hand = kept


def _write(tx: Tx, now: Micros, reports: list[Report]) -> list[Claim]:
    if not reports:
        return []
    in_force = results.in_force(tx, {report.claim.order.id for report in reports})
    monotonic = time.monotonic()
    lines: list[LogRow] = []
    measures: dict[int, Measures] = {}
    endings: list[AttemptResult] = []
    for claim, at, news, number in reports:
        order, ago = claim.order, round((monotonic - at) * SECOND)
        if type(news) is Outcome:
            endings.append(AttemptResult(claim, news, ago))
        elif (run := in_force.get(order.id)) is None or run.claims != order.claims:
            continue
        elif isinstance(news, LogLine):
            when = max(now - ago, run.started_at)
            lines.append(LogRow(order.id, order.claims, number, order.attempt, order.task, order.project, when, *news))
        elif isinstance(news, Measures):
            measures[order.id] = news
    progress.add_lines(tx, lines)
    results.measure(tx, list(measures.items()))
    finish_attempts(tx, now, endings, in_force)
    return [ending.claim for ending in endings]
