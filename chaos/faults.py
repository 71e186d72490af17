"""The faults. Each is a generator: it does its harm, yields for how many seconds that lasts, and then mends it.

One that finds nothing to harm returns without yielding, and is not counted.
"""

import signal
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from random import Random

import psutil

from chaos import witness
from chaos.cluster import LEASE, Cluster
from chaos.workload import Workload
from tests.support.processes import NodeProcess, send

Course = Generator[float, None, None]
_COMMITS = (b"INSERT INTO duly_runs", b"SET state = 'running'", b"UPDATE duly_standings", b"UPDATE duly_alerts")


@dataclass
class Strike:
    """One fault's target and its own dice, so that what it finds does not change the faults after it."""

    cluster: Cluster
    workload: Workload
    node: NodeProcess
    dice: Random
    busy: set[str] = field(default_factory=set)
    """The parts that are under a fault which cannot be laid on twice."""
    worker_pid: int | None = None

    def holding(self, part: str, course: Course) -> Course:
        if part not in self.busy:
            self.busy.add(part)
            yield from course
            self.busy.remove(part)


def kill_service(strike: Strike) -> Course:
    if _working(strike) and strike.node.kill_service():
        yield strike.dice.uniform(0, 1)
        strike.node.start()


def kill_worker(strike: Strike) -> Course:
    if (worker := _working(strike)) and send(worker, signal.SIGKILL):
        yield 0


def kill_job(strike: Strike) -> Course:
    running = {job.pid for job in witness.under_way(strike.workload.witness)}
    workers = [worker for node in strike.cluster.nodes if (worker := node.worker())]
    jobs = [child for worker in workers for child in _children(worker) if child.pid in running]
    if jobs and send(strike.dice.choice(jobs), signal.SIGKILL):
        yield 0


def freeze_worker(strike: Strike) -> Course:
    return strike.holding(f"worker {strike.node.name}", _freeze(strike, _working(strike)))


def freeze_service(strike: Strike) -> Course:
    return strike.holding(f"service {strike.node.name}", _freeze(strike, _working(strike) and strike.node.service))


def step_store_clock(strike: Strike) -> Course:
    if strike.cluster.step_clock(strike.dice.uniform(-2 * LEASE, 2.5 * LEASE)):
        yield 0


def step_node_clock(strike: Strike) -> Course:
    strike.cluster.clocks[strike.node.name].set(strike.dice.uniform(-600, 600))
    yield 0


def restart_postgres(strike: Strike) -> Course:
    return strike.holding("server", _take_server_down(strike, strike.cluster.server.stop))


def kill_postgres(strike: Strike) -> Course:
    return strike.holding("server", _take_server_down(strike, strike.cluster.kill_server))


def cut_connections(strike: Strike) -> Course:
    if strike.cluster.proxies[strike.node.name].cut():
        yield 0


def stall_connections(strike: Strike) -> Course:
    if strike.cluster.proxies[strike.node.name].stall():
        yield 0


def delay_traffic(strike: Strike) -> Course:
    def course() -> Course:
        proxy = strike.cluster.proxies[strike.node.name]
        proxy.hold()
        yield strike.dice.uniform(0.2, 2.5 * LEASE)
        proxy.release()

    return strike.holding(f"proxy {strike.node.name}", course())


def lose_commit_reply(strike: Strike) -> Course:
    proxy = strike.cluster.proxies[strike.node.name]
    if len(proxy.traps) < 3:
        proxy.lose_reply_to_commit(strike.dice.choice(_COMMITS))
        yield 0


def refuse_alerts(strike: Strike) -> Course:
    def course() -> Course:
        strike.cluster.receiver.is_down = True
        yield strike.dice.uniform(0.2, 2)
        strike.cluster.receiver.is_down = False

    return strike.holding("receiver", course())


def _working(strike: Strike) -> psutil.Process | None:
    """The node's worker, once it has had a job. Nodes that were killed faster than they start would prove nothing."""
    worker = strike.node.worker()
    if worker is None or not _children(worker):
        return None
    strike.worker_pid = worker.pid
    return worker


def _children(process: psutil.Process) -> list[psutil.Process]:
    try:
        return process.children()
    except psutil.NoSuchProcess:
        return []


def _freeze(strike: Strike, process: psutil.Process | None) -> Course:
    if process and send(process, signal.SIGSTOP):
        yield strike.dice.uniform(1.5 * LEASE, 3 * LEASE)
        send(process, signal.SIGCONT)


def _take_server_down(strike: Strike, how: Callable[[], None]) -> Course:
    how()
    yield strike.dice.uniform(0, 1.5 * LEASE)
    strike.cluster.server.start()


Fault = Callable[[Strike], Course]
# Whatever breaks every node's contact with the store also holds off all rescues, so such faults are the rare ones.
ON_ANY_STORE: dict[Fault, int] = {
    kill_service: 5,
    kill_worker: 7,
    kill_job: 10,
    freeze_worker: 5,
    freeze_service: 3,
    step_store_clock: 3,
    refuse_alerts: 3,
}
ON_POSTGRES: dict[Fault, int] = {
    restart_postgres: 1,
    kill_postgres: 1,
    cut_connections: 10,
    stall_connections: 4,
    delay_traffic: 4,
    lose_commit_reply: 16,
    step_node_clock: 4,
}
