"""The definition of a task."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from duly.errors import BadValue
from duly.model.actions.spec import ActionSpec, ProcessText
from duly.model.alerts.expect import Expect
from duly.model.alerts.notify import NotifyField
from duly.model.schedules.spec import ScheduleSpec
from duly.model.tasks.conditions import Condition
from duly.model.tasks.external import NOT_FOR_EXTERNAL, ExternalField
from duly.model.tasks.inputs import Inputs
from duly.model.tasks.resources import LockUse
from duly.model.tasks.retries import RetriesField
from duly.model.tasks.signature import Signature
from duly.model.tasks.steps import MAX_STEPS, Parallel, Step, Work, check_steps
from duly.model.tasks.window import WindowSpec
from duly.model.validation.fields import PositiveDuration, ZoneName, one_or_many, or_just
from duly.model.validation.names import Name

_LockField = Annotated[LockUse, or_just("name", LockUse | str)]
_WINDOW_FLAG = BeforeValidator(lambda value: {} if value is True else value, json_schema_input_type=WindowSpec | bool)


class Task(Work):
    """A named piece of work: one action, or several steps."""

    ACTION_FIELDS: ClassVar[tuple[str, ...]] = (*ActionSpec.ACTION_FIELDS, "steps", "external")

    description: str | None = None
    """What the task is for."""
    inputs: Inputs = Field(default_factory=dict)
    """Typed parameters. A run is refused if a value is invalid, or its name is neither here nor in `params`."""
    steps: Annotated[tuple[Step, ...], Field(max_length=MAX_STEPS), AfterValidator(check_steps)] = ()
    """Named actions, in order or as a graph."""
    parallel: Parallel = 4
    """How many steps of a graph run at a time."""
    atomic: bool = False
    """All steps or items take effect, or none does."""
    external: ExternalField | None = None
    """Instead of an action: the job runs elsewhere, and reports to the task's ping URL."""
    schedule: ScheduleSpec | None = None
    """When the task is due: a cron expression, `every 10s`, or a mapping."""
    timezone: ZoneName | None = None
    """The zone of the schedule, windows and naive timestamps. By default the machine's zone when it is saved."""
    project: Name = "default"
    """The group that the task belongs to."""
    category: Name = "default"
    """Only workers that serve this category take the task."""
    host: ProcessText | None = None
    """Run only on the machine of this name."""
    priority: int = Field(default=0, ge=-1_000_000, le=1_000_000)
    """Runs with a higher priority start first."""
    concurrency: int | None = Field(default=None, ge=1, le=10_000)
    """How many runs can run at once, across all nodes. By default one at a time, in order."""
    retries: RetriesField | None = None
    """How many times a failed run is retried."""
    when: Annotated[tuple[Condition, ...], one_or_many(Condition)] = ()
    """Conditions that must all be true before a run starts."""
    locks: Annotated[tuple[_LockField, ...], one_or_many(LockUse | str)] = ()
    """The locks that a run needs. It takes them all at once, or none."""
    window: Annotated[WindowSpec, _WINDOW_FLAG] | None = None
    """Give each run a time range of data to read, and keep a watermark."""
    expect: Expect | None = None
    """What is normal for the task, and what to do otherwise."""
    notify: NotifyField | None = None
    """Which channels get alerts, and for which events."""
    keep_runs: int | None = Field(default=None, ge=1, le=10**9)
    """How many ended runs of each state to keep, instead of the global setting."""
    keep_runs_for: PositiveDuration | None = None
    """How long to keep ended runs, instead of the global setting."""
    folder: ProcessText | None = None
    """The base of a relative `cwd`. It is also on Python's import path. By default the task file's folder."""
    registered: bool = False
    """True for a task that a program declares with the decorator. Only programs that declare it run it."""
    signature: Signature | None = None
    """Set by the decorator: the parameters that the function takes."""

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if errors := list(self._bad_combinations()):
            raise BadValue("; ".join(errors))
        return self

    def _bad_combinations(self) -> Iterator[str]:
        if self.window and self.schedule and self.schedule.overlap == "allow":
            yield "runs with a window never overlap. Drop 'overlap: allow', or the window"
        if self.window and self.concurrency:
            yield "runs with a window never overlap. Drop 'concurrency', or the window"
        if self.steps and (self.for_each or self.undo):
            yield "'for_each' and 'undo' belong on a step when the task has steps"
        if self.timeout and any(step.isolation == "thread" for step in self.steps):
            yield "a thread cannot be killed, so a task with such a step cannot have a timeout"
        if len({use.name for use in self.locks}) < len(self.locks):
            yield "a lock is named twice. Keep one"
        for name, spec in self.inputs.items():
            if name in self.params:
                yield f"{name!r} is in both 'inputs' and 'params'. Keep the input, and give it a 'default'"
            if spec.is_needed and self.schedule:
                yield f"a schedule gives no value for the input {name!r}, which is required. Give it a 'default'"
        if self.schedule and self.schedule.file:
            if self.for_each or any(step.for_each for step in self.steps):
                yield "the file that arrived is the run's item, and 'for_each' would hide it. Leave 'for_each' out"
            if self.window:
                yield "a run with an empty window is skipped, and its file would never be read. Leave 'window' out"
        if self.external:
            for key in (key for key in NOT_FOR_EXTERNAL if getattr(self, key)):
                yield f"this job runs elsewhere, so Duly cannot apply {key!r} to it. Leave that out"
            if self.schedule and not (self.schedule.is_timed or self.schedule.event):
                yield f"this job runs elsewhere, so {self.schedule.kind!r} cannot start it. Give its times instead"

    @property
    def one_at_a_time(self) -> bool:
        return self.schedule is None or self.schedule.overlap_policy != "allow"

    def describe(self) -> str:
        if self.external:
            return "runs elsewhere"
        if self.steps:
            return (", " if any(step.needs for step in self.steps) else " → ").join(step.name for step in self.steps)
        return super().describe()

    def actions(self) -> Iterator[ActionSpec]:
        """Yield every action that is written in the task, undos included."""
        works: tuple[Work, ...] = self.steps or (self,)
        for work in works:
            yield work
            if work.undo:
                yield work.undo

    def changed(self, **keys: Any) -> "Task":
        """Return a validated copy with these keys replaced."""
        return Task.model_validate({**self.to_data(), **keys})
