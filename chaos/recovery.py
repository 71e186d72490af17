"""Measures recovery times from the execution log. Faults overlap, so a time may span several of them."""

from bisect import bisect_left
from collections import defaultdict

from chaos.evidence import Evidence
from chaos.injector import InjectedFault

_NODE_FAULTS = ("kill_service", "kill_worker", "freeze_worker", "cut_connections", "stall_connections", "delay_traffic")
_STORE_FAULTS = ("restart_postgres", "kill_postgres", "step_store_clock")


def times(evidence: Evidence, injected: list[InjectedFault]) -> dict[str, list[float]]:
    """By kind, the seconds from the end of a fault to the next job that starts on the node it hit, or on any."""
    starts: dict[str | None, list[float]] = defaultdict(list)
    for job in sorted(evidence.executions, key=lambda job: job.began):
        starts[job.node].append(job.began)
        starts[None].append(job.began)
    found = defaultdict(list)
    for fault in injected:
        if fault.kind in _NODE_FAULTS + _STORE_FAULTS:
            later = starts[fault.node if fault.kind in _NODE_FAULTS else None]
            if (index := bisect_left(later, fault.ended)) < len(later):
                found[fault.kind].append(later[index] - fault.ended)
    return found


def rescues(evidence: Evidence, injected: list[InjectedFault]) -> list[float]:
    """The seconds from the kill of a worker to the start of the next attempt, for each run that it had."""
    killed = {fault.worker_pid: fault.began for fault in injected if fault.kind == "kill_worker"}
    found = []
    for job in evidence.executions:
        before = evidence.attempts.get((job.run_id, job.attempt - 1))
        if job.began and before and before.reason == "worker_lost":
            at = killed.get(int(before.worker.split("-")[-2]))
            found += [job.began - at] if at and at < job.began else []
    return found
