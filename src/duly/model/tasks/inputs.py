"""A task's `inputs`: parameters with a type, which are checked before a run is queued."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic_core import SchemaError, SchemaValidator, core_schema

from duly.errors import BadValue
from duly.model.schedules.fields import one_of
from duly.model.secrets import REFERENCE, Verbatim, verbatim
from duly.model.tasks.input_types import READERS, InputType, InputValue
from duly.model.validation.fields import SCALAR_AS_TEXT, Definition
from duly.text import abridged
from duly.timing.text import did_you_mean, shown

MAX_INPUTS = 100
_NAME = re.compile(r"[^\W\d][\w-]*")
_TYPE_OF_VALUES: dict[frozenset[type], InputType] = {
    frozenset({bool}): "boolean",
    frozenset({int}): "integer",
    frozenset({float}): "number",
    frozenset({int, float}): "number",
}


class BadInputs(BadValue):
    """The parameters of a run do not fit its task's inputs."""


@lru_cache(1024)
def _matcher(pattern: str) -> SchemaValidator:
    """Compile with pydantic's engine. Unlike `re`, it takes linear time for any pattern and any value."""
    SchemaValidator(core_schema.str_schema(pattern=pattern))  # `a)|(b` would pass within brackets
    return SchemaValidator(core_schema.str_schema(pattern=rf"\A(?:{pattern})\z"))


def _check_pattern(pattern: str) -> str:
    try:
        _matcher(pattern)
    except SchemaError as error:
        why = str(error).strip().splitlines()[-1].removeprefix("error: ")
        raise BadValue(f"{shown(pattern)} cannot be used as a regular expression: {why}") from None
    return pattern


class InputSpec(Definition):
    """A typed parameter that is given when a run is started. The short form is just the type."""

    type: Annotated[InputType, one_of(*get_args(InputType))] = "text"
    """The value's type. By default it is inferred from `default`, `choices`, `min` and `max`, or else text."""
    description: str | None = None
    """Help for the person who enters the value."""
    required: bool = False
    """Refuse a run that has no value for it."""
    default: InputValue | None = None
    """The value to use if none is given."""
    choices: Annotated[tuple[InputValue, ...], Field(min_length=1, max_length=1000)] | None = None
    """The only values that are allowed."""
    pattern: Annotated[str, AfterValidator(_check_pattern), SCALAR_AS_TEXT] | None = None
    """A regular expression that the whole text must match."""
    min: int | float | str | None = None
    """The smallest number, or the earliest date."""
    max: int | float | str | None = None
    """The largest number, or the latest date."""

    @model_validator(mode="before")
    @classmethod
    def _read_own_values(cls, data: Any) -> Any:
        """Bring the default, the choices and the limits into the form of the type."""
        if not isinstance(data, dict):
            return data
        own = {key: data[key] for key in ("default", "min", "max") if data.get(key) is not None}
        choices = data["choices"] if isinstance(data.get("choices"), list | tuple) else ()
        kind = data.get("type") or _TYPE_OF_VALUES.get(frozenset(map(type, (*own.values(), *choices))), "text")
        if (read := READERS.get(str(kind).strip().lower())) is None:  # type: ignore[call-overload]
            return data
        listed = {"choices": list(map(read, choices))} if choices else {}
        return {**data, "type": kind, **{key: read(value) for key, value in own.items()}, **listed}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.pattern and self.type not in ("text", "multiline"):
            raise BadValue(f"'pattern' is for text, and this is of the type {self.type}")
        if (self.min, self.max) != (None, None) and self.type not in ("integer", "number", "date"):
            raise BadValue("'min' and 'max' are for the types integer, number and date. Give one as 'type'")
        if self.min is not None and _is_above(self.min, self.max):
            raise BadValue(f"'min' is above 'max', so no value fits: {self.min} and {self.max}")
        for value in (*(self.choices or ()), *([self.default] if self.default not in (None, "") else ())):
            self.read(value)
        return self

    def read(self, given: Any) -> InputValue:
        """Return a value in the form of the type, or raise BadValue."""
        value = READERS[self.type](given)
        if self.choices and value not in self.choices:
            alike = [each for each in self.choices if str(each).casefold() == str(value).casefold()]
            if len(alike) != 1:
                raise BadValue(f"{shown(given)} is not one of {abridged(list(map(str, self.choices)), 20)}")
            value = alike[0]
        if self.pattern and not _matcher(self.pattern).isinstance_python(value):
            raise BadValue(f"{shown(given)} does not match the pattern {self.pattern}")
        if self.min is not None and _is_above(self.min, value):
            raise BadValue(f"{value} is {'before' if self.type == 'date' else 'less than'} {self.min}")
        if _is_above(value, self.max):
            raise BadValue(f"{value} is {'after' if self.type == 'date' else 'more than'} {self.max}")
        return value

    @property
    def is_needed(self) -> bool:
        """Whether a run must be given a value."""
        return self.required and self.default in (None, "")

    def is_left_out(self, given: Any) -> bool:
        """An empty field of a form counts as not given, except where any text is allowed."""
        is_free_text = self.type in ("text", "multiline") and not (self.required or self.pattern or self.choices)
        return given is None or (isinstance(given, str) and not given.strip() and not is_free_text)


def _is_above(value: Any, limit: Any) -> bool:
    return limit is not None and bool(value > limit)


def _check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadValue(f"{shown(name)} cannot name an input. Use letters, digits and _, with a letter first")
    return name


def _long_form(value: Any) -> Any:
    return {} if value in (None, "") else {"type": value} if isinstance(value, str) else value


_Input = Annotated[InputSpec, BeforeValidator(_long_form, json_schema_input_type=InputSpec | InputType | None)]
Inputs = Annotated[dict[Annotated[str, AfterValidator(_check_name)], _Input], Field(max_length=MAX_INPUTS)]


def read_inputs(
    task: str,
    inputs: Mapping[str, InputSpec],
    params: Mapping[str, Any],
    *,
    others: Collection[str] | None = None,
    given_later: Collection[str] = (),
) -> dict[str, Any]:
    """Return the parameters with each input read and each default added, or raise BadInputs with all that is wrong.

    Besides the inputs, only `others` may be given; None allows any. A reference to a secret is left unchecked.
    """
    values = {name: value for name, value in params.items() if name not in inputs}
    known = [*inputs, *(others or ())]
    problems = [
        f"It has no input {shown(name)}.{did_you_mean(str(name), known) or f' It takes: {abridged(known, 20)}.'}"
        for name in (values if others is not None else ())
        if name not in known
    ]
    for name, spec in inputs.items():
        if not spec.is_left_out(given := params.get(name)):
            try:
                values[name] = given if _names_secret(given) else verbatim(spec.read(_unescaped(given)))
            except BadValue as error:
                problems.append(f"The input {name!r}: {str(error).rstrip('.')}.")
        elif spec.is_needed and name not in given_later:
            what = f" ({spec.description.rstrip('.')})" if spec.description else ""
            problems.append(f"The input {name!r}{what} is required.")
        elif spec.default is not None:
            values[name] = verbatim(spec.default)
    if problems:
        raise BadInputs(" ".join([f"{task} cannot start.", *problems[:20]]))
    return values


def _unescaped(value: Any) -> Any:
    return value.replace("$${", "${") if isinstance(value, str) and not isinstance(value, Verbatim) else value


def _names_secret(value: Any) -> bool:
    return isinstance(value, str) and not isinstance(value, Verbatim) and any(it[1] for it in REFERENCE.finditer(value))
