"""How long faults held work up, by the witness. Faults overlap, so a time may span several of them."""

from bisect import bisect_left
from collections import defaultdict

from chaos.evidence import Evidence
from chaos.storm import Blow

_OF_A_NODE = ("kill_service", "kill_worker", "freeze_worker", "cut_connections", "stall_connections", "delay_traffic")
_OF_ALL = ("restart_postgres", "kill_postgres", "step_store_clock")


def times(evidence: Evidence, blows: list[Blow]) -> dict[str, list[float]]:
    """By kind, the seconds from the end of a fault to the next job that starts on the node it hit, or on any."""
    starts: dict[str | None, list[float]] = defaultdict(list)
    for job in sorted(evidence.executions, key=lambda job: job.began):
        starts[job.node].append(job.began)
        starts[None].append(job.began)
    found = defaultdict(list)
    for blow in blows:
        if blow.kind in _OF_A_NODE + _OF_ALL:
            later = starts[blow.node if blow.kind in _OF_A_NODE else None]
            if (index := bisect_left(later, blow.ended)) < len(later):
                found[blow.kind].append(later[index] - blow.ended)
    return found


def rescues(evidence: Evidence, blows: list[Blow]) -> list[float]:
    """The seconds from the kill of a worker to the start of the next attempt, for each run that it had."""
    killed = {blow.worker_pid: blow.began for blow in blows if blow.kind == "kill_worker"}
    found = []
    for job in evidence.executions:
        before = evidence.attempts.get((job.run_id, job.attempt - 1))
        if job.began and before and before.reason == "worker_lost":
            at = killed.get(int(before.worker.split("-")[-2]))
            found += [job.began - at] if at and at < job.began else []
    return found
