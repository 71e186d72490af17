"""Approves, rejects, marks and partly retries the runs of one task during the faults, as a night operator would."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from duly.errors import Refused, StoreUnavailable
from duly.service.facade import Service
from duly.service.runs.queries import RunView

APPROVED, FOLLOWER = "approved", "after-approved"
_PACE = 0.3
_MAX_PENDING = 4


@dataclass
class RepairLog:
    """What the operator did and what the steps logged, both kept outside the store."""

    approvals: set[tuple[int, int]] = field(default_factory=set)
    """Each run and attempt whose question the operator tried to approve."""
    steps: list[tuple[str, int, int]] = field(default_factory=list)
    """Each step that started, with its run and attempt."""
    done: Counter[str] = field(default_factory=Counter)


class Repairs:
    def __init__(self, service: Service, folder: Path, seed: int) -> None:
        self._log = RepairLog()
        self._service, self._rng, self._path = service, Random(seed), folder / "steps.log"
        self._path.touch()
        self._define()
        self._stopping = threading.Event()
        self._thread = ThreadPoolExecutor(1)
        self._future = self._thread.submit(self._keep_going)

    def close(self) -> None:
        self._stopping.set()
        self._thread.shutdown()
        self._future.result()

    def approve_the_rest(self) -> None:
        for run in self._service.runs(APPROVED, state="queued"):
            if run.approval:
                self._approve(run)

    def log(self) -> RepairLog:
        lines = map(str.split, self._path.read_text().splitlines())
        self._log.steps = [(step, int(run_id), int(attempt)) for step, run_id, attempt in lines]
        return self._log

    def _define(self) -> None:
        job = {"python": "chaos.jobs:step", "isolation": "thread"}
        steps = [{"name": "prepare", **job}, {"name": "ask", "approve": True}, {"name": "send", **job}]
        event = {"event": {"type": "succeeded", "tasks": [APPROVED]}, "start": "*-1h"}
        shared = {"params": {"log_path": str(self._path)}, "notify": [], "timezone": "UTC"}
        approved = {"steps": steps, "concurrency": _MAX_PENDING, **shared}
        self._service.define(
            {"tasks": {APPROVED: approved, FOLLOWER: {"command": "true", "schedule": event, **shared}}}
        )

    def _keep_going(self) -> None:
        while not self._stopping.is_set():
            with suppress(StoreUnavailable, Refused):  # it checks again, as a person would
                recent = self._service.runs(APPROVED, limit=8)
                if sum(run.ended_at is None for run in recent) < _MAX_PENDING:
                    self._service.run(APPROVED)
                for run in recent:
                    self._attend_to(run)
            time.sleep(_PACE)

    def _attend_to(self, run: RunView) -> None:
        service, chance = self._service, self._rng.random()
        if run.approval and chance < 0.8:
            self._approve(run)
        elif run.approval:
            service.reject(run.id)
            self._log.done["reject"] += 1
        elif run.ended_at is None or run.reason == "marked":
            return
        elif run.state != "succeeded" and chance < 0.4:
            with suppress(Refused):  # it has no approval
                for state in "succeeded", "failed", "succeeded":
                    service.mark(run.id, state, reason="chaos")
                    self._log.done["mark"] += 1
        elif run.state != "succeeded" and chance < 0.7:
            service.retry(run.id, skip=self._rng.choice(["prepare", "ask", "send"]))
            self._log.done["skip"] += 1
        elif run.state != "succeeded" or chance < 0.15:
            service.retry(run.id, from_step=self._rng.choice(["prepare", "ask", "send"]))
            self._log.done["retry from"] += 1

    def _approve(self, run: RunView) -> None:
        self._log.approvals.add((run.id, run.attempt))  # first, as the answer to a commit may be lost
        self._service.approve(run.id)
        self._log.done["approve"] += 1
