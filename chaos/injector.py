"""Injects faults at a steady pace, without waiting for the nodes to recover from the last one."""

import heapq
import time
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from chaos import faults, operator_actions
from chaos.cluster import Cluster
from chaos.faults import Injection, Target
from chaos.operator_actions import Operator
from chaos.workload import Workload

_TRIES = 6


@dataclass
class InjectedFault:
    """A fault that found a target. Its times are monotonic."""

    kind: str
    node: str
    began: float
    ended: float
    worker_pid: int | None = None


class FaultInjector:
    def __init__(self, cluster: Cluster, workload: Workload, operator: Operator, seed: int) -> None:
        self.injected: list[InjectedFault] = []
        self._cluster, self._workload, self._operator = cluster, workload, operator
        self._rng = Random(seed)
        chosen = faults.ON_ANY_STORE | (faults.ON_POSTGRES if cluster.server else {})
        self._faults = {fault.__name__: fault for fault in chosen}
        self._weights = {fault.__name__: weight for fault, weight in chosen.items()} | operator_actions.WEIGHTS
        self._busy: set[str] = set()
        self._active: list[tuple[float, int, InjectedFault, Injection]] = []

    def run(self, count: int, pace: float) -> None:
        """Inject faults until `count` have found a target, and wait until all are reverted."""
        kinds = self._kinds()
        while len(self.injected) < count:
            kind, rng = next(kinds), Random(self._rng.random())
            # One that finds no target gets a few more tries, or the harmless kinds would crowd it out.
            for _ in range(_TRIES):
                is_hit = self._inject(kind, rng)
                self._revert_until(time.monotonic() + (pace if is_hit else pace / 4))
                if is_hit:
                    break
        while self._active:
            self._revert_until(self._active[0][0])
        self._drop_untriggered_traps()

    def _kinds(self) -> Iterator[str]:
        """Yield kinds of fault: first one of each, so that even a short run has them all, then by weight."""
        yield from self._rng.sample(list(self._weights), len(self._weights))
        while True:
            yield self._rng.choices(list(self._weights), list(self._weights.values()))[0]

    def _inject(self, kind: str, rng: Random) -> bool:
        node, now = rng.choice(self._cluster.nodes), time.monotonic()
        fault = InjectedFault(kind, node.name, now, now)
        if kind in operator_actions.WEIGHTS:
            self._operator.submit(kind, rng)
        else:
            target = Target(self._cluster, self._workload, node, rng, self._busy)
            injection = self._faults[kind](target)
            if (duration := next(injection, None)) is None:
                return False
            fault.worker_pid = target.worker_pid
            heapq.heappush(self._active, (time.monotonic() + duration, len(self.injected), fault, injection))
        self.injected.append(fault)
        return True

    def _revert_until(self, deadline: float) -> None:
        while self._active and self._active[0][0] <= deadline:
            at, _, fault, injection = heapq.heappop(self._active)
            time.sleep(max(0, at - time.monotonic()))
            next(injection, None)
            fault.ended = time.monotonic()
        time.sleep(max(0, deadline - time.monotonic()))

    def _drop_untriggered_traps(self) -> None:
        for name, proxy in self._cluster.proxies.items():
            armed = [fault for fault in self.injected if (fault.kind, fault.node) == ("lose_commit_reply", name)]
            for fault in armed[len(armed) - proxy.disarm() :]:
                self.injected.remove(fault)
