"""The faults. Each is a generator: it injects the fault, yields its duration in seconds, and then reverts it.

One that finds no target returns without yielding, and is not counted.
"""

import signal
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from random import Random

import psutil

from chaos import execution_log
from chaos.cluster import LEASE, Cluster
from chaos.workload import Workload
from tests.support.processes import NodeProcess, send
from tests.support.proxy import RUN_MARKERS

Injection = Generator[float, None, None]
_COMMITS = (*RUN_MARKERS, b"UPDATE duly_alerts")


@dataclass
class Target:
    """What one fault acts on. It has its own random generator, so that it does not change the faults after it."""

    cluster: Cluster
    workload: Workload
    node: NodeProcess
    rng: Random
    busy: set[str] = field(default_factory=set)
    """The parts that are under a fault which cannot be injected twice at once."""
    worker_pid: int | None = None

    def exclusively(self, part: str, injection: Injection) -> Injection:
        """Inject the fault, unless that part is already under one."""
        if part not in self.busy:
            self.busy.add(part)
            yield from injection
            self.busy.remove(part)


def kill_service(target: Target) -> Injection:
    if _active_worker(target) and target.node.kill_service():
        yield target.rng.uniform(0, 1)
        target.node.start()


def kill_worker(target: Target) -> Injection:
    if (worker := _active_worker(target)) and send(worker, signal.SIGKILL):
        yield 0


def kill_job(target: Target) -> Injection:
    running = {job.pid for job in execution_log.running_jobs(target.workload.log_path)}
    workers = [worker for node in target.cluster.nodes if (worker := node.worker())]
    jobs = [child for worker in workers for child in _children(worker) if child.pid in running]
    if jobs and send(target.rng.choice(jobs), signal.SIGKILL):
        yield 0


def freeze_worker(target: Target) -> Injection:
    return target.exclusively(f"worker {target.node.name}", _freeze(target, _active_worker(target)))


def freeze_service(target: Target) -> Injection:
    return target.exclusively(
        f"service {target.node.name}", _freeze(target, _active_worker(target) and target.node.service)
    )


def step_store_clock(target: Target) -> Injection:
    if target.cluster.step_clock(target.rng.uniform(-2 * LEASE, 2.5 * LEASE)):
        yield 0


def step_node_clock(target: Target) -> Injection:
    target.cluster.clocks[target.node.name].set(target.rng.uniform(-600, 600))
    yield 0


def restart_postgres(target: Target) -> Injection:
    return target.exclusively("server", _take_server_down(target, target.cluster.server.stop))


def kill_postgres(target: Target) -> Injection:
    return target.exclusively("server", _take_server_down(target, target.cluster.kill_server))


def cut_connections(target: Target) -> Injection:
    if target.cluster.proxies[target.node.name].cut():
        yield 0


def stall_connections(target: Target) -> Injection:
    if target.cluster.proxies[target.node.name].stall():
        yield 0


def delay_traffic(target: Target) -> Injection:
    def injection() -> Injection:
        proxy = target.cluster.proxies[target.node.name]
        proxy.hold()
        yield target.rng.uniform(0.2, 2.5 * LEASE)
        proxy.release()

    return target.exclusively(f"proxy {target.node.name}", injection())


def lose_commit_reply(target: Target) -> Injection:
    proxy = target.cluster.proxies[target.node.name]
    if len(proxy.traps) < 3:
        proxy.lose_reply_to_commit(target.rng.choice(_COMMITS))
        yield 0


def refuse_alerts(target: Target) -> Injection:
    def injection() -> Injection:
        target.cluster.receiver.is_down = True
        yield target.rng.uniform(0.2, 2)
        target.cluster.receiver.is_down = False

    return target.exclusively("receiver", injection())


def _active_worker(target: Target) -> psutil.Process | None:
    """The node's worker, once it has had a job. Killing nodes faster than they start would prove nothing."""
    worker = target.node.worker()
    if worker is None or not _children(worker):
        return None
    target.worker_pid = worker.pid
    return worker


def _children(process: psutil.Process) -> list[psutil.Process]:
    try:
        return process.children()
    except psutil.NoSuchProcess:
        return []


def _freeze(target: Target, process: psutil.Process | None) -> Injection:
    if process and send(process, signal.SIGSTOP):
        yield target.rng.uniform(1.5 * LEASE, 3 * LEASE)
        send(process, signal.SIGCONT)


def _take_server_down(target: Target, how: Callable[[], None]) -> Injection:
    how()
    yield target.rng.uniform(0, 1.5 * LEASE)
    target.cluster.server.start()


Fault = Callable[[Target], Injection]
# Weights. A fault that cuts every node off from the store also delays all rescues, so such faults are rare.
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
