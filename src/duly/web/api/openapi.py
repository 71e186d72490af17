"""Builds the OpenAPI document. Generated clients name their types after it, so its released names are kept."""

from collections.abc import Sequence
from typing import Any

from fastapi.openapi.utils import get_openapi
from starlette.routing import BaseRoute

from duly.version import __version__

# The classes that were released under another name.
_PUBLISHED_AS = {
    "ErrorDetail": "Fault",
    "ErrorResponse": "Failure",
    "FreeLock": "Free",
    "PreviewRequest": "Trial",
    "ReasonBody": "Reasoned",
    "Reloaded": "Reloading",
    "RetryRequest": "Retry",
    "SaveSchedule": "ScheduleSaving",
    "SaveTask": "TaskSaving",
    "SetWatermark": "Move",
    "StartRequest": "Start",
}
_SCHEMAS = "#/components/schemas/"


def build_document(routes: Sequence[BaseRoute]) -> dict[str, Any]:
    document = get_openapi(title="Duly", version=__version__, routes=routes)
    schemas = document["components"]["schemas"]
    _inline_enum(schemas, "RunState")
    for name, published in _PUBLISHED_AS.items():
        schemas[published] = {**schemas.pop(name), "title": published}
    _rename_references(document)
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return {**document, "security": [{"token": []}]}


def _inline_enum(schemas: dict[str, Any], name: str) -> None:
    """Write an enum out in each field that has it. A generator then names the type after the field."""
    values = schemas.pop(name)["enum"]
    for schema in schemas.values():
        for key, field in schema.get("properties", {}).items():
            for choice in field.get("anyOf", [field]):
                if choice.get("$ref") == _SCHEMAS + name:
                    del choice["$ref"]
                    choice.update(type="string", enum=values)
                    field["title"] = key.replace("_", " ").title()


def _rename_references(part: Any) -> None:
    if isinstance(part, dict):
        if published := _PUBLISHED_AS.get(part.get("$ref", "").removeprefix(_SCHEMAS)):
            part["$ref"] = _SCHEMAS + published
        part = list(part.values())
    if isinstance(part, list):
        for inner in part:
            _rename_references(inner)
