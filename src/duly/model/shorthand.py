"""Short ways to write a value. Before-validators keep each fault at its own key, which unions would not."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, BeforeValidator


def or_just(key: str, accepted: Any) -> BeforeValidator:
    """A bare value stands for `{key: value}`. `accepted` is the union that the JSON Schema shows."""

    def expand(value: Any) -> Any:
        return value if isinstance(value, Mapping | BaseModel) else {key: value}

    return BeforeValidator(expand, json_schema_input_type=accepted)


def one_or_many(item: Any) -> BeforeValidator:
    """A single item stands for a list of one."""

    def expand(value: Any) -> Any:
        return value if isinstance(value, list | tuple) else (value,)

    return BeforeValidator(expand, json_schema_input_type=item | list[item])


def _scalar_as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value) if isinstance(value, int | float) else value


def _as_keyword(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


SCALAR_AS_TEXT = BeforeValidator(_scalar_as_text, json_schema_input_type=str | float | bool)
ANY_CASE = BeforeValidator(_as_keyword)
