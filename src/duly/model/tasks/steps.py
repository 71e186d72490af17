"""The steps of a task, and the items of `for_each`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from duly.errors import BadValue
from duly.model.actions.command import ExitCode, ExitMeaning
from duly.model.actions.spec import ActionSpec
from duly.model.schedules.fields import one_of
from duly.model.tasks.approval import ApproveField
from duly.model.tasks.retries import RetriesField
from duly.model.validation.fields import Definition, one_or_many
from duly.model.validation.names import Name
from duly.timing.text import did_you_mean

MAX_STEPS = 1000
MAX_ITEMS = 100_000
Parallel = Annotated[int, Field(ge=1, le=256)]


class ForEach(Definition):
    """The items that an action runs over: a list, a glob, or a query's rows."""

    items: Annotated[tuple[JsonValue, ...], Field(max_length=MAX_ITEMS)] | None = None
    """The items themselves."""
    glob: str | None = None
    """A pattern of files; each path is an item."""
    query: str | None = None
    """A query; each row is an item."""
    connection: str | None = None
    """Where the query runs."""
    parallel: Parallel = 4
    """How many items run at a time."""
    max_failures: Annotated[int, Field(ge=1, le=MAX_ITEMS)] | None = None
    """Start no more items after this many have failed. A retry runs the failed items first, then the rest."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if sum(source is not None for source in (self.items, self.glob, self.query)) != 1:
            raise BadValue("give exactly one of items, glob and query")
        if (self.query is None) != (self.connection is None):
            raise BadValue("'query' and 'connection' go together")
        return self


def _expand_for_each(value: Any) -> Any:
    if isinstance(value, Mapping | ForEach):
        return value
    return {"glob" if isinstance(value, str) else "items": value}


_BARE_ITEMS = BeforeValidator(_expand_for_each, json_schema_input_type=ForEach | list[JsonValue] | str)


class Work(ActionSpec):
    """An action that may run over many items, and may be undone."""

    for_each: Annotated[ForEach, _BARE_ITEMS] | None = None
    """Run the action for each item: a list, a glob, or `{query, connection}`."""
    undo: ActionSpec | None = None
    """The action that undoes this one when an atomic task fails."""
    exit_codes: dict[ExitCode, Annotated[ExitMeaning, one_of(*get_args(ExitMeaning))]] = Field(default_factory=dict)
    """What exit codes mean, such as `{24: warning, 3: skipped}`. By default 0 is success, and all others fail."""

    def _misplaced_keys(self, kind: str) -> Iterator[str]:
        yield from super()._misplaced_keys(kind)
        if self.exit_codes and kind not in ("command", "ssh", "python", "steps", "task", "external"):
            yield f"'exit_codes' is for a command or a function, and {kind!r} has no exit code"


class Step(Work):
    """A named part of a task."""

    ACTION_FIELDS: ClassVar[tuple[str, ...]] = (*ActionSpec.ACTION_FIELDS, "task", "approve")

    name: Name
    """Unique within the task. A `task` step is named after its task by default."""
    task: Name | None = None
    """An existing task whose action is this step."""
    approve: ApproveField | None = None
    """Wait for a person to approve. A text is the question."""
    needs: Annotated[tuple[Name, ...], one_or_many(str)] | None = None
    """The steps that must end first. If any step has `needs`, the steps run as a graph, not in order."""
    continue_on_error: bool = False
    """If this step fails, continue and let the run succeed."""
    retries: RetriesField | None = None
    """How many times this step is retried before it fails. The run keeps its worker slot meanwhile."""

    @model_validator(mode="before")
    @classmethod
    def _name_after_task(cls, data: Any) -> Any:
        if isinstance(data, dict) and "name" not in data and "task" in data:
            return {**data, "name": data["task"]}
        return data

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_approve(cls, data: Any) -> Any:
        return {**data, "approve": {}} if isinstance(data, dict) and data.get("approve") is True else data

    def _misplaced_keys(self, kind: str) -> Iterator[str]:
        yield from super()._misplaced_keys(kind)
        if kind == "approve" and self.timeout:
            yield "an approval has no 'timeout'. Limit it with approve: {wait: 4h}"
        for key in ("for_each", "undo", "continue_on_error", "retries") if kind == "approve" else ():
            if getattr(self, key):
                yield f"an approval cannot have {key!r}. Remove it"

    def describe(self) -> str:
        return "approval" if self.approve else self.task or super().describe()


def step_graph(steps: Sequence[Step]) -> dict[str, tuple[str, ...]]:
    """Map each step to the steps that it waits for."""
    if any(step.needs is not None for step in steps):
        return {step.name: step.needs or () for step in steps}
    return {step.name: (steps[index - 1].name,) if index else () for index, step in enumerate(steps)}


def check_steps(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    for name, times in Counter(step.name for step in steps).items():
        if times > 1:
            raise BadValue(f"{times} steps are named {name!r}. Give each a name of its own")
    graph = step_graph(steps)
    for name, needs in graph.items():
        for need in needs:
            if need not in graph:
                raise BadValue(f"step {name!r} needs the unknown step {need!r}.{did_you_mean(need, graph)}")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as cycle:
        raise BadValue(f"the steps wait for each other: {' → '.join(cycle.args[1])}. Remove one 'needs'") from None
    return steps
