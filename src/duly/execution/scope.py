"""The settings that apply to one action, as inherited from its task, step and item."""

import json
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from duly.execution.attempt import AttemptState
from duly.execution.context import RunInfo
from duly.execution.job import Stop
from duly.execution.project_access import ProjectAccess
from duly.model.actions.command import ExitMeaning
from duly.model.actions.spec import ActionSpec
from duly.model.runs.outcome import LogLine, Outcome
from duly.model.runs.state import Level
from duly.model.secrets import map_text
from duly.model.tasks.inputs import read_inputs
from duly.model.tasks.steps import Work
from duly.model.tasks.task import Task
from duly.timing.durations import format_duration
from duly.timing.instants import Micros


@dataclass(slots=True)
class Scope:
    """An action's place in its attempt, with its parameters, environment, folder and deadline."""

    attempt: AttemptState
    stop: Stop
    task: Task
    """The task in which the action is written: a subtask, under a `task:` step."""
    task_name: str
    params: Mapping[str, Any]
    env: Mapping[str, str]
    window: tuple[Micros, Micros] | None
    cwd: str | None = None
    user: str | None = None
    stdin: str | None = None
    interpreter: str | None = None
    setup: str | None = None
    pipefail: bool = False
    exit_codes: Mapping[int, ExitMeaning] = field(default_factory=dict)
    timeout: timedelta | None = None
    deadline: float | None = None
    step: str | None = None
    item: Any = None
    item_key: str | None = None
    results: Mapping[str, Any] | None = None
    atomic: bool = False
    reports_rows: bool = True
    """If false, the action's counts and times of reading and writing are not added to the run's measures."""

    @classmethod
    def of(cls, task: Task, attempt: AttemptState) -> "Scope":
        job = attempt.job
        scope = cls(
            attempt, job.stop, task, job.task, job.params, task.env, job.window,
            task.cwd, task.user, task.stdin, task.interpreter, task.setup, bool(task.pipefail), task.exit_codes,
            item=job.item,
        )  # fmt: skip
        if task.timeout:
            scope.limit(task.timeout)
        return scope

    @property
    def access(self) -> ProjectAccess:
        return self.attempt.job.access

    def within(self, spec: ActionSpec) -> "Scope":
        """Return the scope of a step or an undo, whose own keys override these."""
        inner = replace(
            self,
            params={**self.params, **spec.params},
            env={**self.env, **spec.env},
            cwd=spec.cwd or self.cwd,
            user=spec.user or self.user,
            stdin=self.stdin if spec.stdin is None else spec.stdin,
            interpreter=spec.interpreter or self.interpreter,
            setup=spec.setup or self.setup,
            pipefail=self.pipefail if spec.pipefail is None else spec.pipefail,
            exit_codes={**self.exit_codes, **spec.exit_codes} if isinstance(spec, Work) else {},
        )
        if spec.timeout:
            inner.limit(spec.timeout)
        return inner

    def for_subtask(self, name: str, task: Task, step: ActionSpec) -> "Scope":
        """Return the scope of the task that a step names. Of the outer task's keys it inherits only the parameters."""
        bare = replace(
            self, task=task, task_name=name, env={}, cwd=None, user=None, stdin=None, interpreter=None, setup=None
        )
        bare.pipefail, bare.exit_codes = False, {}
        inner = bare.within(task).within(step)
        inner.read_inputs()
        if step.cwd:
            inner.cwd = self.path(self.resolve(step.cwd))
        return inner

    def read_inputs(self) -> None:
        """Check the values of the task's inputs, and add their defaults. Raises BadValue."""
        if self.task.inputs:
            self.params = read_inputs(self.task_name, self.task.inputs, self.params)

    def limit(self, timeout: timedelta) -> None:
        """Set a timeout from now, unless an earlier deadline applies."""
        deadline = time.monotonic() + timeout.total_seconds()
        if self.deadline is None or deadline < self.deadline:
            self.timeout, self.deadline = timeout, deadline

    def halted(self) -> str | None:
        """Return why the work must end now, or None."""
        if self.stop.reason is None and self.deadline is not None and time.monotonic() >= self.deadline:
            return "timeout"
        return self.stop.reason

    def wait_for_halt(self, seconds: float) -> bool:
        """Wait that long, or until the work must end. Returns whether it must."""
        if seconds > 0:
            if self.deadline is not None:
                seconds = min(seconds, self.deadline - time.monotonic())
            stopped = threading.Event()
            with self.stop.calling(stopped.set):
                stopped.wait(seconds)
        return self.halted() is not None

    def halt_outcome(self) -> Outcome:
        if self.stop.reason is None and self.timeout:
            return Outcome("failed", "timeout", f"timed out after {format_duration(self.timeout)}")
        return Outcome("cancelled", self.stop.reason)

    def failed(self, reason: str, message: str, exit_code: int | None = None) -> Outcome:
        return Outcome("failed", reason, self.attempt.one_line(message), exit_code)

    def log(self, level: Level, text: str) -> None:
        self.attempt.output.add(LogLine(level, text, self.step, self.item_key))

    def resolve(self, text: str) -> str:
        """Replace the references to secrets in a text."""
        return self.attempt.secrets.resolve(text, self.task.folder) if "${" in text else str(text)

    def resolve_url(self, text: str) -> str:
        """Replace the references to secrets in a text that may be a URL."""
        return self.attempt.secrets.resolve_url(text, self.task.folder)

    def resolve_all(self, value: Any) -> Any:
        return map_text(value, self.resolve)

    def path(self, text: str) -> str:
        """Return an absolute path. A relative one begins at the task's folder."""
        return self.access.path(self.task.folder, text)

    def working_folder(self) -> str:
        return self.path(self.resolve(self.cwd)) if self.cwd else self.task.folder or self.path("")

    def note_key(self, key: str) -> str:
        return json.dumps([self.step or "", self.item_key or "", key])

    def info(self) -> RunInfo:
        job = self.attempt.job
        return {
            "task": job.task,
            "run_id": job.run_id,
            "attempt": job.attempt,
            "due_at": job.due_at,
            "nominal_at": job.nominal_at,
            "business_date": job.business_date,
            "timezone": job.timezone,
            "params": self.resolve_all(self.params) if self.params else {},
            "window": self.window,
            "step": self.step,
            "item": self.item,
            "folder": self.working_folder(),
            "atomic": self.atomic,
        }
