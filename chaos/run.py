"""Runs the chaos test on one store."""

import re
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

from chaos import evidence, sabotage
from chaos.checks import check
from chaos.cluster import Cluster, StoreKind
from chaos.injector import FaultInjector
from chaos.operator_actions import Operator, retry
from chaos.outside import Outside
from chaos.repairs import Repairs
from chaos.report import Report
from chaos.workload import EXTERNAL, FILES, Workload
from duly.errors import StoreUnavailable
from duly.model.settings import Settings
from duly.service.facade import Service
from duly.store.transaction import Tx
from duly.timing.instants import SECOND, Micros

_TIMEOUT = 120


@dataclass(frozen=True)
class Options:
    seed: int = 1
    faults: int = 550
    pace: float = 0.4
    """The seconds from one fault to the next."""
    race: float = 40
    """The seconds for which operators race before the first fault."""
    ticks: int = 230
    nodes: int = 3
    without: tuple[str, ...] = ()


def run(kind: StoreKind, options: Options, folder: Path) -> Report:
    began = time.monotonic()
    with ExitStack() as stack:
        cluster = Cluster(stack, kind, folder, options.nodes, ",".join(options.without))
        cluster.store.open()
        if "key" in options.without:
            sabotage.drop_unique_key(cluster.store)
        _start_nodes(cluster)
        # Only then the workload, or what comes due while they start would be queued ahead of the bystander.
        workload = Workload(folder / "executions.log", cluster.receiver.url, cluster.clock.now(), options.ticks)
        operator = Operator(cluster.store, workload)
        operator.service.define(workload.definitions())

        outside = Outside(cluster, workload, operator.service.ping_url(EXTERNAL).url, options.seed)
        stack.callback(outside.close)
        repairs = Repairs(operator.service, folder, options.seed)
        stack.callback(repairs.close)
        race_began, race_began_monotonic = cluster.clock.now(), time.monotonic()
        operator.race.run(options.race, Random(options.seed))
        fault_free = evidence.FaultFreeSpan(race_began, cluster.clock.now(), race_began_monotonic)

        left = []
        if cluster.proxies:  # only now: on a busy machine they add milliseconds to each statement, and delay all runs
            left = cluster.stop(_TIMEOUT)
            _start_nodes(cluster, through_proxies=True)
        injector = FaultInjector(cluster, workload, operator, options.seed)
        injector.run(options.faults, options.pace)
        faults_ended = time.monotonic()
        operator.finish()
        repairs.close()
        outside.close()
        retry(lambda: _end_schedules(cluster, operator, workload))
        _wait(lambda: _count_runs(cluster, FILES) >= len(outside.sent[FILES]))
        _wait(lambda: _is_drained(cluster, operator, repairs, workload))
        drained = time.monotonic()
        # Alerts are paced and retried over minutes, which the clock is made to pass quickly.
        _wait(lambda: not (evidence.pending(cluster.store) and cluster.step_clock(10)))

        left += cluster.stop(_TIMEOUT)
        found = evidence.gather(cluster.store, workload, cluster.receiver.messages)
        found.processes_left, found.fault_free, found.sent = left, fault_free, outside.sent
        found.repairs = repairs.log()
        if cluster.server:
            found.deadlocks = evidence.deadlocks_in((cluster.server.folder / "log").read_text())
        logs = "".join(node.log for node in cluster.nodes)
    return Report(
        f"{kind}, seed {options.seed}",
        found,
        injector.injected,
        operator.race.done,
        check(found),
        time.monotonic() - began,
        drained - faults_ended,
        logs.count("Rejoining under a new name"),
        re.findall(r"^Traceback.*\n(?: .*\n)*(.*)", logs, re.MULTILINE),
    )


def _start_nodes(cluster: Cluster, *, through_proxies: bool = False) -> None:
    cluster.start(through_proxies=through_proxies)
    service = Service(cluster.store, Settings())
    _wait(lambda: sum(view.worker is not None for view in service.nodes()) >= len(cluster.nodes))


def _count_runs(cluster: Cluster, task: str) -> int:
    with cluster.store.read() as tx:
        count: int = tx.query(f"SELECT count(*) FROM duly_runs WHERE task = '{task}'")[0][0]
    return count


def _is_drained(cluster: Cluster, operator: Operator, repairs: Repairs, workload: Workload) -> bool:
    repairs.approve_the_rest()
    is_idle = evidence.pending(cluster.store).keys() <= {evidence.ALERTS}
    was_paused = operator.service.resume(*workload.contested)  # by a reaction
    return is_idle and not was_paused


def _end_schedules(cluster: Cluster, operator: Operator, workload: Workload) -> None:
    """Give the schedules an end beyond every cursor, since the clock may have been put back."""
    with cluster.store.read() as tx:
        workload.finish_at(max(tx.now, _furthest_cursor(tx)) + SECOND)
    operator.service.define(workload.definitions())


def _furthest_cursor(tx: Tx) -> Micros:
    furthest: Micros = tx.query("SELECT max(cursor) FROM duly_tasks WHERE NOT untimed")[0][0]
    return furthest


def _wait(condition: Callable[[], bool]) -> None:
    """Wait for the condition. A timeout raises nothing, as the checker then says what is missing."""
    deadline = time.monotonic() + _TIMEOUT
    while time.monotonic() < deadline:
        with suppress(StoreUnavailable):
            if condition():
                return
        time.sleep(0.2)
