"""A fake worker: it passes jobs to `execute`, and keeps their logs and progress in memory."""

import itertools
import json
import textwrap
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import psutil

from duly.execution.execute import execute
from duly.execution.job import Job, Stop
from duly.execution.launcher import Launcher
from duly.execution.steps.progress import Fenced
from duly.model.tasks.task import Task
from duly.timing.instants import HOUR
from tests.support.waiting import wait_for

NOON = 1_798_804_800_000_000  # 2027-01-01 12:00 UTC
WINDOW = (NOON - HOUR, NOON)
_run_ids = itertools.count(1)


class Run:
    """One run: the Reporter and the AttemptStore of each of its attempts."""

    def __init__(self, rig, task, facts):
        self.rig, self.task, self.facts = rig, task, facts
        self.id, self.attempts = next(_run_ids), 0
        self.lines, self.measures, self.notes, self.records = [], [], {}, {}
        self.writes = 0
        self.has_begun = self.is_held = False
        self.fence = lambda change: False
        """Given a batch of parts or a note; true makes this write, and all later ones of the attempt, fail."""

    def job(self, **facts):
        self.attempts += 1
        self.stop, self.is_fenced = Stop(), False
        usual = {"params": self.task.params, "timezone": "Europe/Berlin", "connections": self.rig.connections}
        usual["business_date"] = "2027-01-03"
        facts = {**usual, "notes": deepcopy(self.notes), **self.facts, **facts}
        return Job(
            facts.pop("task", "job"), self.id, self.attempts, NOON, NOON - 1, stop=self.stop, reporter=self, **facts
        )

    def start(self, undo_only=False, **facts):
        options = {"check_conditions": bool(self.task.when), "undo_only": undo_only}
        self.future = self.rig.threads.submit(execute, self.task, self.job(**facts), self.rig.launcher, self, **options)
        return self

    def wait(self):
        self.outcome = self.future.result(60)
        return self

    def again(self, **facts):
        return self.start(**facts).wait()

    def cancel(self):
        self.stop.request("by_hand")
        return self.wait()

    @property
    def ending(self):
        return self.outcome.state, self.outcome.reason

    @property
    def result(self):
        assert self.ending == ("succeeded", None), (self.outcome, self.texts)
        return self.outcome.result

    @property
    def texts(self):
        return [line.text for line in self.lines]

    @property
    def states(self):
        return {":".join(filter(None, key)): part.state for key, part in list(self.records.items())}

    def log(self, lines):
        self.lines.extend(lines)

    def measure(self, measures):
        self.measures.append(measures)

    def save_note(self, key, value):
        self._pass_fence(value)
        self.notes[key] = json.loads(json.dumps(value))

    def mark_started(self):
        self.has_begun = True

    def load_parts(self):
        return sorted(deepcopy(list(self.records.values())), key=lambda part: part.position)

    def save_parts(self, parts):
        self._pass_fence(parts)
        self.writes += 1
        self.records.update({(part.step, part.item): deepcopy(part) for part in parts})

    def check_expectations(self, measures):
        return None

    def steps_on_hold(self):
        self.rig.looks_at_hold += 1
        return self.is_held

    def subtasks(self):
        return self.rig.bundled

    def _pass_fence(self, change):
        self.is_fenced = self.is_fenced or self.fence(change)
        if self.is_fenced:
            raise Fenced


class Rig:
    def __init__(self, folder, **options):
        self.folder = folder
        self.launcher = Launcher(**{"kill_after": 0.5, **options})
        self.threads = ThreadPoolExecutor(8)
        self.connections, self.bundled = {}, {}
        self.runs = []
        self.looks_at_hold = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for run in self.runs:
            if run.attempts:
                run.stop.request("test_over")
        self.threads.shutdown()
        self.launcher.close()

    def task(self, **keys):
        return Task.model_validate({"folder": str(self.folder), **keys})

    def prepare(self, facts=None, **keys):
        self.runs.append(Run(self, self.task(**keys), facts or {}))
        return self.runs[-1]

    def start(self, facts=None, **keys):
        return self.prepare(facts, **keys).start()

    def run(self, facts=None, **keys):
        return self.start(facts, **keys).wait()

    def write(self, name, text=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def words(self, name):
        path = self.folder / name
        return path.read_text().split() if path.exists() else []

    def pid(self, name):
        return int(wait_for(lambda: self.words(name), f"the file {name}")[0])


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
