"""The base class of definitions, and field types that read values as typed and write them in one spelling."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    PlainSerializer,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
)

from duly.errors import BadValue
from duly.timing.dates import year_first
from duly.timing.durations import format_duration, parse_duration
from duly.timing.relative_times import format_time_of_day, parse_date, parse_moment, parse_time_of_day
from duly.timing.text import shown, tidy
from duly.timing.zones import zone

_ANY_NOW = datetime(2030, 1, 1, tzinfo=UTC)
_BYTE_SIZES = TypeAdapter(ByteSize, config=ConfigDict(defer_build=True))


class Definition(BaseModel):
    """The base of everything that users define. Immutable, and strict about keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,  # building every validator on import would slow each command
        use_attribute_docstrings=True,
        validate_by_name=True,
        serialize_by_alias=True,
    )

    def to_data(self) -> dict[str, Any]:
        """Return JSON values without the defaults. Equal definitions give equal data, and it validates again."""
        return self.model_dump(mode="json", exclude_defaults=True)


@cache
def fields_by_key(model: type[BaseModel]) -> dict[str, Any]:
    """Map the keys of a model, as they are written, to their types."""
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def or_just(key: str, accepted: Any) -> BeforeValidator:
    """Accept a bare value for `{key: value}`. `accepted` is the union that the JSON Schema shows."""

    # Not a union: a before-validator keeps each error at its own key.
    def expand(value: Any) -> Any:
        return value if isinstance(value, Mapping | BaseModel) else {key: value}

    return BeforeValidator(expand, json_schema_input_type=accepted)


def one_or_many(item: Any) -> BeforeValidator:
    """Accept a single item for a list of one."""

    def expand(value: Any) -> Any:
        return value if isinstance(value, list | tuple) else (value,)

    return BeforeValidator(expand, json_schema_input_type=item | list[item])


def _scalar_as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value) if isinstance(value, int | float) else value


SCALAR_AS_TEXT = BeforeValidator(_scalar_as_text, json_schema_input_type=str | float | bool)
ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def text_schema(*examples: object, also: str | None = None) -> WithJsonSchema:
    return WithJsonSchema({"type": ["string", also] if also else "string", "examples": list(examples)})


def _positive_duration(value: object) -> timedelta:
    length = parse_duration(value)
    if not length:
        raise BadValue(f"{shown(value)} is too short: this duration must be longer than zero, such as 30s")
    return length


def read_time_of_day(value: object) -> time:
    if isinstance(value, time):
        value = value.isoformat()
    if not isinstance(value, str):
        raise BadValue(f'{shown(value)} is not a time of day. Write hours and minutes as text, such as "06:30".')
    return parse_time_of_day(value)


def _day(value: object) -> date:
    return parse_date(value.isoformat() if isinstance(value, date) else tidy(value, "a date"))


def _zone_name(value: Any) -> str:
    return zone(getattr(value, "key", value)).key


def _instant(value: object) -> str:
    text = value.isoformat() if isinstance(value, date | time) else tidy(value, "a date or time")
    parse_moment(text, now=_ANY_NOW, zone=zone("UTC"))
    return year_first(text) or text


def _size(value: object) -> int:
    written = tidy(value, "a size") if isinstance(value, str) else value
    # ByteSize reads the start of the text and ignores the rest, so that `1,5GB` would be one byte.
    if ByteSize.byte_string_re.fullmatch(written) if isinstance(written, str) else not isinstance(written, bool):
        with suppress(ValidationError, ArithmeticError):
            if 0 <= (size := int(_BYTE_SIZES.validate_python(written))) < 2**63:
                return size
    raise BadValue(f"{shown(value)} is not a size. Write bytes, or a number and a unit, such as 512MB or 2GiB.")


_DURATION_TEXT = PlainSerializer(lambda length: format_duration(length), return_type=str, when_used="json")
_DURATION_SCHEMA = text_schema("90s", "1h30m", "2d", also="number")
_TIME_TEXT = PlainSerializer(format_time_of_day, return_type=str, when_used="json")

Duration = Annotated[timedelta, BeforeValidator(parse_duration), _DURATION_TEXT, _DURATION_SCHEMA]
PositiveDuration = Annotated[timedelta, BeforeValidator(_positive_duration), _DURATION_TEXT, _DURATION_SCHEMA]
TimeOfDay = Annotated[time, BeforeValidator(read_time_of_day), _TIME_TEXT, text_schema("06:30")]
Day = Annotated[date, BeforeValidator(_day), text_schema("2027-12-24")]
ZoneName = Annotated[str, BeforeValidator(_zone_name), text_schema("Europe/Berlin", "UTC")]
Moment = Annotated[str, BeforeValidator(_instant), text_schema("2027-01-05 06:30", "2027-01-05T06:30:00+01:00", "*-1d")]
Size = Annotated[int, BeforeValidator(_size), text_schema("512MB", "2GiB", also="integer")]
