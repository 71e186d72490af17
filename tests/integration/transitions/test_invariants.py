"""Random applies, pauses, outages, events, failures and repairs through the real engine, against a model."""

from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, precondition, rule, run_state_machine_as_test

from duly.engine.maintenance.rescuer import Rescuer
from duly.service.definitions.apply import task_revision
from duly.store.tables import whole_schema
from tests.support.repair_model import RepairRules
from tests.support.traced_steps import TracedSteps
from tests.support.world import World

TIMED = ["a", "b", "c"]
CAPACITY = 2
MINUTE = timedelta(minutes=1)

definitions = st.fixed_dictionaries(
    {
        "step": st.sampled_from([1, 2, 5]),
        "misfire": st.sampled_from(["run_once", "skip", "run_all"]),
        "overlap": st.sampled_from(["skip", "queue", "replace", "allow"]),
        "max_queued": st.sampled_from([1, 100]),
        "lock": st.sampled_from([None, "shared", "exclusive"]),
        "if_busy": st.sampled_from(["wait", "skip"]),
        "project": st.sampled_from(["default", "serial"]),
        "retries": st.integers(0, 1),
    }
)


class Machine(RepairRules):
    def __init__(self, url, folder):
        super().__init__()
        self.world = World(url, categories=("default",))
        with self.world.store.write() as tx:
            for table in whole_schema().sorted_tables:
                if table.name != "duly_nodes":
                    tx.execute(table.delete())
        self.world.after("30s")  # so that no change falls on an occurrence's own instant
        self.rescuer = Rescuer(self.world.store, self.world.settings)
        self.steps = {}
        self.paused = set()
        self.timed_pauses = {name: [] for name in TIMED}
        self.expected = {name: [] for name in TIMED}
        self.running = []
        self.stale = []
        self.successes_of_a = 0
        shared = {"locks": {"db": {"capacity": CAPACITY}}, "projects": {"serial": {"serial": True}}}
        follower = {"schedule": {"event": {"type": "succeeded", "tasks": ["a"]}}, "locks": ["db"]}
        self.world.save(shared, a={}, follower=follower, reader={"window": {}, "schedule": "* * * * *"})
        plain = {"misfire": "run_once", "overlap": "queue", "max_queued": 100, "lock": "shared", "if_busy": "wait"}
        for name in TIMED:
            self.apply(name, {**plain, "step": 1, "project": "default", "retries": 0})
        self.set_up_repairs(TracedSteps(folder))

    @rule(name=st.sampled_from(TIMED), keys=definitions)
    def apply(self, name, keys):
        policies = {key: keys[key] for key in ("misfire", "overlap", "max_queued")}
        task = {
            "schedule": {"cron": f"*/{keys['step']} * * * *", "catchup_limit": 3, "grace": "10s", **policies},
            "locks": [{"name": "db", "mode": keys["lock"], "if_busy": keys["if_busy"]}] if keys["lock"] else [],
            "project": keys["project"],
            "retries": keys["retries"],
        }
        self.world.save(**{name: task})
        self.steps[name] = keys["step"]

    @rule(name=st.sampled_from(TIMED))
    def pause_or_resume(self, name):
        (self.world.resume if name in self.paused else self.world.pause)(name)
        if name in self.paused:  # a resume also ends the timed pauses that have begun
            self.timed_pauses[name] = [each for each in self.timed_pauses[name] if each[0] > self.world.now]
        self.paused ^= {name}

    @rule(name=st.sampled_from(TIMED), wait=st.sampled_from([0, 1, 3]), minutes=st.sampled_from([1, 2, 9]))
    def pause_for_a_while(self, name, wait, minutes):
        minute = self.world.now.replace(second=0)  # so that both ends fall on an occurrence's own instant
        start, until = max(self.world.now, minute + wait * MINUTE), minute + (wait + minutes) * MINUTE
        self.world.pause(name, start=start, until=until)
        self.timed_pauses[name].append((start, until))

    @rule(name=st.sampled_from(TIMED))
    def cancel_planned_pauses(self, name):
        self.world.cancel_pauses(name)
        self.timed_pauses[name] = [each for each in self.timed_pauses[name] if each[0] <= self.world.now]

    def is_paused(self, name, at):
        return name in self.paused or any(start <= at < until for start, until in self.timed_pauses.get(name, ()))

    @rule(minutes=st.sampled_from([1, 1, 2, 17]), scheduler_is_up=st.booleans())
    def let_time_pass(self, minutes, scheduler_is_up):
        for _ in range(minutes):
            self.after(MINUTE)
            if scheduler_is_up and minutes < 17:
                self.world.tick()

    def after(self, duration):
        minute = self.world.now.replace(second=0) + MINUTE
        if minute <= self.world.after(duration).now:
            for name in (name for name in TIMED if not self.is_paused(name, minute)):
                self.expected[name] += [minute] * (minute.minute % self.steps[name] == 0)

    @rule(limit=st.integers(1, 6))
    def claim(self, limit):
        claims = self.world.tick().claim(limit)
        assert not [it.run.id for it in claims if it.run.pausable and self.is_paused(it.run.task, self.world.now)]
        self.running += claims

    @precondition(lambda self: self.running)
    @rule(index=st.integers(0, 9), state=st.sampled_from(["succeeded", "succeeded", "failed"]))
    def finish(self, index, state):
        claim = self.running.pop(index % len(self.running))
        self.world.finish(claim, state)
        self.successes_of_a += (claim.run.task, state) == ("a", "succeeded")

    @rule(name=st.sampled_from([*TIMED, "reader"]))
    def run_by_hand(self, name):
        self.world.run(name)

    @precondition(lambda self: self.running)
    @rule()
    def kill_the_worker(self):
        self.world.workers.clear()
        self.world.worker = self.world.add_worker()
        for _ in range(10):
            self.after(timedelta(seconds=6))
            self.rescuer.step()
        self.stale += self.running
        self.running = []
        assert self.world.runs(state="running") == []

    @precondition(lambda self: self.stale)
    @rule()
    def a_stale_worker_reports(self):
        before = self.world.runs(limit=10_000)
        self.world.finish(self.stale)
        assert self.world.runs(limit=10_000) == before

    @invariant()
    def exclusion_holds(self):
        modes = [use.mode for claim in self.running for use in claim.task.locks]
        assert len(modes) <= (1 if "exclusive" in modes else CAPACITY)
        assert sum(claim.task.project == "serial" for claim in self.running) <= 1
        serial = Counter(claim.run.task for claim in self.running if self.is_serial(claim))
        assert max(serial.values(), default=1) == 1

    def is_serial(self, claim):
        with self.world.store.read() as tx:
            schedule = task_revision(tx, claim.run.task, claim.run.revision).schedule
        return schedule.overlap != "allow"

    def teardown(self):
        try:
            self.check_accounts()
        finally:
            self.world.close()

    def check_accounts(self):
        world = self.world.tick()
        for name in TIMED:
            left = list(self.expected[name])
            for run in reversed([run for run in world.runs(name, limit=10_000) if run.origin == "schedule"]):
                covered, left = left[: run.count], left[run.count :]
                assert (len(covered), covered[0], covered[-1]) == (run.count, run.due_at, run.last_due_at or run.due_at)
                assert run.state not in ("skipped", "missed") or run.reason
            assert left == []
        assert len(world.runs("follower", limit=10_000)) == self.successes_of_a
        spans = sorted(
            (run.window_start, run.window_end) for run in world.runs("reader", state="succeeded", limit=10_000)
        )
        edges = [world.time("2027-01-04T10:00:30"), *(end for _, end in spans)]
        assert ([start for start, _ in spans], world.watermark("reader").watermark) == (edges[:-1], edges[-1])
        self.check_repairs()
        world.finish(self.running).resume(all=True)
        world.unschedule(*TIMED, "reader")
        world.work()
        world.after("1h").work()
        assert world.runs(state="pending") == []


@pytest.mark.slow
def test_accounting_no_doubling_and_exclusion_hold_whatever_happens(store_url, tmp_path):
    examples = 15 if store_url.startswith("sqlite") else 4
    quick = settings(
        max_examples=examples,
        stateful_step_count=40,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Machine(store_url, tmp_path), settings=quick)
