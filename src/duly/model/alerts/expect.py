"""Expectations: the limits that a task should keep, and the reactions to a breach."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, WithJsonSchema, model_validator

from duly.errors import BadValue
from duly.model.validation.fields import Definition, PositiveDuration, Size, TimeOfDay, or_just, text_schema
from duly.model.validation.names import Name, clean_name
from duly.timing.durations import format_duration, parse_duration
from duly.timing.text import did_you_mean, shown

_REACTIONS = ("notify", "cancel", "fail", "pause")
_RUN = "run: "
_MULTIPLE = re.compile(r"\s*([0-9]{1,6}(?:\.[0-9]{1,6})?)\s*[x×]\s*", re.IGNORECASE)


def _reaction(value: Any) -> str:
    if isinstance(value, Mapping) and list(value) == ["run"] and isinstance(value["run"], str):
        return _RUN + clean_name(value["run"])
    word, colon, task = value.partition(":") if isinstance(value, str) else ("", "", "")
    word = word.strip().lower()
    if word == "run" and colon:
        return _RUN + clean_name(task)
    if word in _REACTIONS and not colon:
        return word
    hint = did_you_mean(word, _REACTIONS) or f" Use {', '.join(_REACTIONS)} or {{run: TASK}}."
    raise BadValue(f"{shown(value)} is not a reaction.{hint}")


def _reactions(value: Any) -> tuple[str, ...]:
    reactions = tuple(dict.fromkeys(map(_reaction, value if isinstance(value, list | tuple) else [value])))
    if not reactions:
        raise BadValue("name at least one reaction, or leave 'then' out to be notified")
    if {"cancel", "fail"} <= set(reactions):
        raise BadValue("a run ends as cancelled or as failed, not both. Keep 'fail' to have it retried")
    return reactions


def _runtime(value: Any) -> timedelta | float:
    if isinstance(value, str) and (multiple := _MULTIPLE.fullmatch(value)):
        if float(multiple[1]) <= 1:
            raise BadValue(
                f"{shown(value)} would be breached by about half of all runs. Write a multiple above 1, such as 3x"
            )
        return float(multiple[1])
    if not (length := parse_duration(value)):
        raise BadValue(f"{shown(value)} is too short: write a duration such as 10m, or a multiple such as 3x")
    return length


def runtime_text(limit: timedelta | float) -> str:
    return format_duration(limit) if isinstance(limit, timedelta) else f"{limit:.12g}x"


_ONE_REACTION = [
    {"enum": list(_REACTIONS)},
    {"type": "string", "pattern": "^run:"},
    {"type": "object", "properties": {"run": {"type": "string"}}, "required": ["run"], "additionalProperties": False},
]
_Reactions = Annotated[
    tuple[str, ...],
    BeforeValidator(_reactions),
    WithJsonSchema({"anyOf": [*_ONE_REACTION, {"type": "array", "items": {"anyOf": _ONE_REACTION}}]}),
]
_Runtime = Annotated[
    timedelta | float,
    PlainValidator(_runtime),
    PlainSerializer(runtime_text, return_type=str),
    text_schema("10m", "3x", also="number"),
]


class ExpectationRule(Definition):
    """One expectation's reactions. Subclasses add its limit."""

    then: _Reactions = ("notify",)
    """What to do on a breach: notify, cancel, fail, pause or `{run: TASK}`, or a list of them."""

    @property
    def tasks(self) -> list[str]:
        return [each.removeprefix(_RUN) for each in self.then if each.startswith(_RUN)]

    @property
    def ending(self) -> Literal["failed", "cancelled"] | None:
        """The state in which a breach ends the run, if it does."""
        return "failed" if "fail" in self.then else "cancelled" if "cancel" in self.then else None


class RuntimeRule(ExpectationRule):
    """A limit on the time that an attempt takes."""

    limit: _Runtime
    """A duration, or a multiple of the task's usual time, such as `3x`."""


class DurationRule(ExpectationRule):
    """A limit that is a length of time."""

    limit: PositiveDuration
    """A duration."""


class DeadlineRule(ExpectationRule):
    """A limit that is a time of day."""

    limit: TimeOfDay
    """A local time."""
    predict: bool = False
    """Also alert as soon as the forecast shows that the deadline will be missed."""


class SuccessRule(DurationRule):
    """A limit on the time without a success."""

    calendar: Name | None = None
    """The days on which this calendar is closed do not count."""


class CountRule(ExpectationRule):
    """A limit that is a number."""

    limit: int = Field(ge=1, lt=2**63)
    """A whole number."""


class SizeRule(ExpectationRule):
    """A limit that is a size."""

    limit: Annotated[Size, Field(ge=1)]
    """Bytes, or a size such as `512MB`."""


_Duration = Annotated[DurationRule, or_just("limit", DurationRule | str | float)]
_Count = Annotated[CountRule, or_just("limit", CountRule | int)]


class Expect(Definition):
    """What is normal, and what to do otherwise. Each key takes just a limit, or `{limit, then}`."""

    _IMPOSSIBLE: ClassVar[dict[str, tuple[str, ...]]] = {
        "min_runtime": ("cancel",),
        "rows_written": ("cancel",),
        "success_every": ("cancel", "fail"),
        "failures_in_a_row": ("cancel", "fail"),
    }

    max_runtime: Annotated[RuntimeRule, or_just("limit", RuntimeRule | str | float)] | None = None
    """An attempt must not take longer than this: a duration, or a multiple of the usual time such as `3x`."""
    min_runtime: _Duration | None = None
    """A successful attempt must take at least this long."""
    start_within: _Duration | None = None
    """A run must start within this time after it is due."""
    finish_by: Annotated[DeadlineRule, or_just("limit", DeadlineRule | str)] | None = None
    """The work must be done by the first such local time after it is due. It applies even if no run has started."""
    success_every: Annotated[SuccessRule, or_just("limit", SuccessRule | str | float)] | None = None
    """The task must succeed at least this often, unless it is paused."""
    rows_written: _Count | None = None
    """A successful attempt must write at least this many rows."""
    max_memory: Annotated[SizeRule, or_just("limit", SizeRule | str | int)] | None = None
    """An attempt's processes must not use more memory than this."""
    failures_in_a_row: _Count | None = None
    """React when this many runs in a row have failed, after their retries."""

    @model_validator(mode="after")
    def _check_reactions(self) -> Self:
        for name, rule in self.rules():
            if refused := [word for word in rule.then if word in self._IMPOSSIBLE.get(name, ())]:
                raise BadValue(f"a breach of {name} leaves no run to {refused[0]}. Use notify, pause or {{run: TASK}}")
        return self

    def rules(self) -> Iterator[tuple[str, ExpectationRule]]:
        return ((name, rule) for name, rule in self if rule is not None)

    def calendars(self) -> tuple[str, ...]:
        return (self.success_every.calendar,) if self.success_every and self.success_every.calendar else ()

    def tasks_to_run(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(task for _, rule in self.rules() for task in rule.tasks))
