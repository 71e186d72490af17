"""A real store and the real engine steps, on a clock that the test moves."""

from datetime import UTC, datetime, time, timedelta

from duly.engine.heartbeat import Heartbeat
from duly.engine.scheduler import SchedulerStep
from duly.engine.worker.attempt import AttemptRunner
from duly.engine.worker.result_buffer import ResultBuffer
from duly.execution.launcher import Launcher
from duly.model.permissions import Actor
from duly.model.runs.outcome import Outcome
from duly.model.settings import Settings
from duly.service.compat import CompatibleService
from duly.store.database import Store
from duly.store.runs.queue import Claimant
from duly.timing.durations import parse_duration
from duly.timing.instants import from_micros, to_micros
from duly.transitions.definitions import catalog
from duly.transitions.runs.claim import claim_all
from duly.transitions.runs.finish import AttemptResult, finish_attempts


class World(CompatibleService):
    """Has all of the service's methods. It begins on Monday 2027-01-04 at 10:00 UTC, with one worker alive."""

    def __init__(self, url, **settings):
        self.now = datetime(2027, 1, 4, 10, tzinfo=UTC)
        self.store = Store(url, clock=lambda: to_micros(self.now))
        super().__init__(self.store, Settings(database_url=url, machine="here", **settings), Actor("tester"))
        self.scheduler = SchedulerStep(self.store, self.settings)
        self.launcher = Launcher(kill_after=1)
        self.workers = []
        self.worker = self.add_worker()

    def close(self):
        self.launcher.close()
        self.store.close()

    def add_worker(self, roles=("worker",), registered=(), **settings):
        """Its heartbeat follows the clock until it is taken out of `workers`."""
        changed = self.settings.model_copy(update=settings)
        heartbeat = Heartbeat(self.store, changed, roles, registered=registered)
        heartbeat.claimant = Claimant(heartbeat.id, changed.machine, changed.categories or None)
        heartbeat.step()
        self.workers.append(heartbeat)
        return heartbeat

    def time(self, text):
        """'11:36' is on the current day. With no offset, a time is in UTC."""
        if isinstance(text, datetime):
            return text
        parsed = (
            datetime.combine(self.now, time.fromisoformat(text)) if text[2] == ":" else datetime.fromisoformat(text)
        )
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)

    def at(self, text):
        """Set the clock. No scheduler looks meanwhile."""
        self.now = self.time(text)
        for worker in self.workers:
            worker.step()
        return self

    def after(self, duration):
        return self.at(self.now + (duration if isinstance(duration, timedelta) else parse_duration(duration)))

    def save(self, shared=None, /, *, draft=False, **tasks):
        """Tasks by keyword. One with no action runs `true`; zones default to UTC."""
        actions = {"command", "ssh", "python", "steps", "sql", "copy", "http", "files", "celery", "plugin", "external"}
        filled = {name: keys if actions & keys.keys() else {"command": "true", **keys} for name, keys in tasks.items()}
        return self.define({"defaults": {"timezone": "UTC"}, **(shared or {}), "tasks": filled}, draft=draft)

    def tick(self):
        """Let the scheduler write all that is due."""
        while self.scheduler.step() == 0:
            pass
        return self

    def claim(self, limit=100, worker=None):
        with self.store.write() as tx:
            return claim_all(tx, tx.now, (worker or self.worker).claimant, limit)

    def finish(self, claims, state="succeeded", **fields):
        """End claims without running their jobs."""
        if state == "failed":
            fields = {"reason": "exit_code", "exit_code": 1, "message": "It exited with 1.", **fields}
        claims = claims if isinstance(claims, list) else [claims]
        with self.store.write() as tx:
            finish_attempts(tx, tx.now, [AttemptResult(claim, Outcome(state, **fields)) for claim in claims])
        return self

    def perform(self, claim):
        """Really run a claim's job, here and now, and record it."""
        with self.store.read() as tx:
            connections = catalog.current(tx).connections
        buffer = ResultBuffer()
        AttemptRunner(claim, connections, self.store, self.launcher, buffer, lambda: None)()
        while buffer:
            with self.store.write() as tx:
                buffer.write(tx, tx.now)
            buffer.written()

    def work(self, state="succeeded", *, really=False):
        """Schedule, claim and finish until nothing more can start now. Returns the tasks in the order they ran."""
        ran = []
        while claims := self.tick().claim():
            ran += [claim.run.task for claim in claims]
            for claim in claims:
                self.perform(claim) if really else self.finish(claim, state)
        return ran

    def until(self, text, *, every="1m", state="succeeded"):
        """Walk the clock there, working at each stop."""
        goal, ran = self.time(text), self.work(state)
        while self.now < goal:
            ran += self.at(min(goal, self.now + parse_duration(every))).work(state)
        return ran

    def next_run(self, task):
        return self.show(task).next_run

    def history_of(self, task):
        """Oldest first: (time of day, state, reason, count)."""
        runs = reversed(self.runs(task, limit=10_000))
        return [(run.due_at.strftime("%H:%M:%S").removesuffix(":00"), run.state, run.reason, run.count) for run in runs]


def window_of(claim):
    return from_micros(claim.run.window_start), from_micros(claim.run.window_end)
