"""The base of the service's results. The command line, the API and Python all show the same fields."""

from datetime import datetime
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, WithJsonSchema

from duly.timing.instants import SECOND, from_micros

T = TypeVar("T")

Instant = Annotated[
    datetime,
    BeforeValidator(lambda value: from_micros(value) if isinstance(value, int) else value),
    PlainSerializer(lambda value: value.isoformat(timespec="microseconds"), return_type=str, when_used="json"),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
Seconds = Annotated[float, BeforeValidator(lambda value: value / SECOND if isinstance(value, int) else value)]
"""Made from the store's whole microseconds, or from a float that is seconds already."""


class View(BaseModel):
    model_config = ConfigDict(
        frozen=True, defer_build=True, use_attribute_docstrings=True, from_attributes=True, use_enum_values=True
    )

    @classmethod
    def of(cls, row: Any = None, /, **fields: Any) -> Self:
        """Build the view from a record of the store, whose instants are microseconds, and further fields."""
        return cls.model_validate({**row._asdict(), **fields} if row is not None else fields)


class Page(View, Generic[T]):
    """One page of a list, with the length of the whole list."""

    items: list[T]
    total: int
