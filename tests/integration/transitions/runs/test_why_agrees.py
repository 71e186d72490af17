"""Whatever has happened, what Duly says that a run waits for agrees with what a claim then does."""

import random
from contextlib import suppress
from datetime import timedelta
from functools import partial

import pytest

from duly.engine.maintenance.rescuer import Rescuer
from duly.errors import Refused
from duly.store.runs import runs
from duly.transitions.runs.waits import WaitExplainer

TASKS = ["a", "b", "c", "d", "e"]
MAY_START = ("starting", "workers_busy")


class Scenario:
    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        self.far = world.add_worker(machine="far")
        self.rescuer = Rescuer(world.store, world.settings)
        self.running = []
        self.edit_shared()
        for name in TASKS:
            self.edit(name)

    def pick(self, *choices):
        return self.random.choice(choices)

    def edit_shared(self):
        locks = {name: {"capacity": self.pick(1, 2, 3)} for name in "xy"}
        self.world.save({"locks": locks, "projects": {"books": {"serial": self.pick(True, True, False)}}})

    def edit(self, name=None):
        locks = [{"name": lock, "mode": self.pick("shared", "shared", "exclusive")} for lock in "xy"]
        keys = {
            "schedule": {"cron": "* * * * *", "misfire": "run_all", "overlap": self.pick("queue", "allow", "replace")},
            "locks": self.random.sample(locks, self.pick(0, 1, 1, 2)),
            "project": self.pick("default", "default", "books"),
            "priority": self.pick(0, 0, 5),
            "retries": {"count": 1, "delay": self.pick("1s", "90s")},
            **self.pick({}, {}, {"host": "far"}),
            **self.pick({}, {}, {"concurrency": self.pick(1, 2)}),
        }
        self.world.save(**{name or self.pick(*TASKS): keys})

    def pass_time(self):
        self.world.after(self.pick("2s", "1m", "2m")).tick()

    def pause_or_resume(self):
        pause = partial(self.world.pause, hold_all=self.pick(True, False))
        self.pick(pause, self.world.resume, self.world.resume)(self.pick(*TASKS))

    def hold_or_free(self):
        self.pick(self.world.hold_lock, self.world.free_lock, self.world.free_lock)(self.pick(*"xy"))

    def run_by_hand(self):
        due = self.world.now + timedelta(seconds=self.pick(0, 0, 70))
        self.world.run(self.pick(*TASKS), due=due, force=self.random.random() < 0.25)

    def run_with_keys(self):
        task, delays = self.pick(*TASKS), [timedelta(seconds=self.pick(0, 0, 70)) for _ in range(self.pick(1, 3))]
        wanted = [{"key": f"{task}:{self.pick(*range(4))}", "due": delay} for delay in delays]
        self.world.run_many(task, wanted, replace=self.pick(True, False))

    def cancel(self):
        if queued := self.world.runs(state="queued"):
            self.world.cancel(self.pick(*queued).id)

    def retry(self):
        if ended := self.world.runs(state=["failed", "cancelled"]):
            self.world.retry(self.pick(*ended).id, latest=self.pick(True, False))

    def finish(self):
        self.random.shuffle(self.running)
        for _ in range(min(3, len(self.running))):
            self.world.finish(self.running.pop(), self.pick("succeeded", "succeeded", "failed"))

    def drain_or_undo(self):
        self.world.drain(self.far.id, undo=self.pick(True, True, False))
        self.rescuer.step()

    def claim_a_little(self):
        self.running += self.world.claim(self.pick(1, 2), self.pick(self.world.worker, self.far))

    def causes(self):
        with self.world.store.read() as tx:
            queued = runs.search(tx, runs.RunFilter(states=["queued"]), 10_000)
            return {run_id: wait.cause for run_id, wait in WaitExplainer(tx, tx.now).of_all(queued).items()}

    def check(self):
        """Claim one run at a time, until nothing more starts."""
        while True:
            causes = self.causes()
            claims = self.world.claim(1) or self.world.claim(1, self.far) or self.world.claim(1)
            if not claims:
                break
            assert causes[claims[0].run.id] in MAY_START
            self.running += claims
        assert {run_id: cause for run_id, cause in causes.items() if cause in MAY_START} == {}

    def step(self):
        often = (self.pass_time, self.finish, self.finish, self.claim_a_little, self.check, self.run_by_hand)
        often += (self.run_with_keys,)
        rarely = (self.edit, self.edit_shared, self.cancel, self.retry, self.hold_or_free, self.drain_or_undo)
        with suppress(Refused):
            self.pick(*often, *often, *rarely, self.pause_or_resume, self.pause_or_resume)()
        with self.world.store.read() as tx:
            states = "SELECT state FROM duly_reservations LEFT JOIN duly_runs ON id = run_id"
            assert {state for (state,) in tx.query(states)} <= {"queued"}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_claim_starts_only_what_waits_for_nothing_and_leaves_none_of_that_behind(world, seed):
    scenario = Scenario(world, seed)
    for _ in range(120):
        scenario.step()
    scenario.check()
    assert world.runs(state="succeeded")
