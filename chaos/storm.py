"""Laying on the faults, at a steady pace and without waiting for the nodes to get over the last one."""

import heapq
import time
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from chaos import faults, meddling
from chaos.cluster import Cluster
from chaos.faults import Course, Strike
from chaos.meddling import Operator
from chaos.workload import Workload

_TRIES = 6


@dataclass
class Blow:
    """A fault that hit. Its times are monotonic."""

    kind: str
    node: str
    began: float
    ended: float
    worker_pid: int | None = None


class Storm:
    def __init__(self, cluster: Cluster, workload: Workload, operator: Operator, seed: int) -> None:
        self.blows: list[Blow] = []
        self._cluster, self._workload, self._operator = cluster, workload, operator
        self._dice = Random(seed)
        chosen = faults.ON_ANY_STORE | (faults.ON_POSTGRES if cluster.server else {})
        self._faults = {fault.__name__: fault for fault in chosen}
        self._weights = {fault.__name__: weight for fault, weight in chosen.items()} | meddling.WEIGHTS
        self._busy: set[str] = set()
        self._lasting: list[tuple[float, int, Blow, Course]] = []

    def rage(self, count: int, pace: float) -> None:
        """Returns once that many have hit, and all are over."""
        kinds = self._kinds()
        while len(self.blows) < count:
            kind, dice = next(kinds), Random(self._dice.random())
            # One that finds no target gets a few more tries, or the harmless kinds would crowd it out.
            for _ in range(_TRIES):
                is_hit = self._strike(kind, dice)
                self._mend_until(time.monotonic() + (pace if is_hit else pace / 4))
                if is_hit:
                    break
        while self._lasting:
            self._mend_until(self._lasting[0][0])
        self._drop_unsprung_traps()

    def _kinds(self) -> Iterator[str]:
        """First one of each, so that even a short run meets them all."""
        yield from self._dice.sample(list(self._weights), len(self._weights))
        while True:
            yield self._dice.choices(list(self._weights), list(self._weights.values()))[0]

    def _strike(self, kind: str, dice: Random) -> bool:
        node, now = dice.choice(self._cluster.nodes), time.monotonic()
        blow = Blow(kind, node.name, now, now)
        if kind in meddling.WEIGHTS:
            self._operator.meddle(kind, dice)
        else:
            strike = Strike(self._cluster, self._workload, node, dice, self._busy)
            course = self._faults[kind](strike)
            if (lasts := next(course, None)) is None:
                return False
            blow.worker_pid = strike.worker_pid
            heapq.heappush(self._lasting, (time.monotonic() + lasts, len(self.blows), blow, course))
        self.blows.append(blow)
        return True

    def _mend_until(self, deadline: float) -> None:
        while self._lasting and self._lasting[0][0] <= deadline:
            at, _, blow, course = heapq.heappop(self._lasting)
            time.sleep(max(0, at - time.monotonic()))
            next(course, None)
            blow.ended = time.monotonic()
        time.sleep(max(0, deadline - time.monotonic()))

    def _drop_unsprung_traps(self) -> None:
        for name, proxy in self._cluster.proxies.items():
            laid = [blow for blow in self.blows if (blow.kind, blow.node) == ("lose_commit_reply", name)]
            for blow in laid[len(laid) - proxy.disarm() :]:
                self.blows.remove(blow)
