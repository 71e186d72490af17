"""Generates the JSON Schema of a task file, for editors."""

from datetime import timedelta
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from duly.errors import BadValue
from duly.formats.sections import BARE_KEYS, SECTIONS
from duly.model.actions.plugins import installed_actions
from duly.model.bundle import MODELS
from duly.model.tasks.defaults import Defaults
from duly.timing.durations import format_duration

_WORD = ["string", "number", "boolean"]
_VARIABLE = {"type": "string", "pattern": r"\$\{var:"}
_VARS = {
    "description": "Values by name, for `${var:NAME}`. `false` leaves all such text as it is.",
    "anyOf": [{"type": "object"}, {"const": False}, {"type": "null"}],
}


class SchemaGenerator(GenerateJsonSchema):
    """Adapts pydantic's JSON Schema to how task files are written."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # an editor would show "Max Queued" above the real description

    def encode_default(self, dft: Any) -> Any:
        """Write default durations as `30s`: editors fill them in, and Duly rejects pydantic's PT30S."""
        return format_duration(dft) if isinstance(dft, timedelta) else super().encode_default(dft)


def json_schema(*, plugins: bool = True) -> dict[str, Any]:
    """Build the schema. With `plugins`, it includes the actions of the installed packages."""
    added = _plugin_models() if plugins else {}
    models: list[Any] = [Defaults, *MODELS.values(), *added.values()]
    references, shared = models_json_schema([(each, "validation") for each in models], schema_generator=SchemaGenerator)
    refer = {model: reference for (model, _), reference in references.items()}
    definitions = shared["$defs"]

    def properties_of(model: Any) -> dict[str, Any]:
        found: dict[str, Any] = definitions[refer[model]["$ref"].rpartition("/")[2]]["properties"]
        return found

    for definition in definitions.values():
        properties = definition.get("properties", {})
        if "plugin" in properties:
            properties.update({name: _or_empty(refer[model]) for name, model in added.items()})
    _add_short_forms(definitions)
    sections: dict[str, Any] = {"vars": _VARS, "defaults": _or_empty(refer[Defaults])}
    for section, kind in SECTIONS.items():
        forms = [refer[MODELS[kind]]]
        if kind in BARE_KEYS:
            forms.append(properties_of(MODELS[kind])[BARE_KEYS[kind]])
        if kind in ("calendar", "lock", "project"):
            forms.append({"type": "null"})
        sections[section] = {
            "description": f"The {section}, by name.",
            "type": ["object", "null"],
            "additionalProperties": {"anyOf": [*forms, _VARIABLE]},
        }
    for definition in definitions.values():
        properties = definition.get("properties", {})
        properties.update({key: _or_variable(schema) for key, schema in properties.items()})
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Duly task file",
        "type": "object",
        "properties": {"$schema": {"type": "string"}, **sections},
        "patternProperties": {"^x-": {"description": "Not read by Duly: a place for YAML anchors."}},
        "additionalProperties": False,
        "$defs": definitions,
    }


def _or_empty(schema: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [schema, {"type": "null"}]}


def _or_variable(schema: dict[str, Any]) -> dict[str, Any]:
    """Let `${var:NAME}` stand for a key's value, or for any item of it."""
    notes: dict[str, Any] = {key: schema[key] for key in ("description", "default") if key in schema}
    forms = []
    for form in schema.get("anyOf") or [{key: value for key, value in schema.items() if key not in notes}]:
        inner = {key: form[key] for key in ("items", "additionalProperties") if isinstance(form.get(key), dict)}
        forms.append(form | {key: _or_variable(each) for key, each in inner.items()})
    if "anyOf" in schema:
        return {**schema, "anyOf": [*forms, _VARIABLE]}
    return schema if forms == [{"type": "string"}] else {**notes, "anyOf": [*forms, _VARIABLE]}


def _add_short_forms(definitions: dict[str, Any]) -> None:
    """Add the short forms that validators accept without declaring them to pydantic."""
    for definition in definitions.values():
        if command := definition.get("properties", {}).get("command"):
            command["anyOf"] += [{"type": "boolean"}, {"type": "array", "items": {"type": _WORD}}]
    definitions["HttpSpec"]["type"] = ["object", "string"]
    step = definitions["Step"]
    step["anyOf"] = [{"required": ["name"]}, {"required": ["task"]}]
    del step["required"]
    schedule = definitions["ScheduleSpec"]["properties"]
    schedule["daily"]["anyOf"].append({"const": True})
    for key in ("weekly", "monthly"):
        schedule[key]["anyOf"].append({"type": ["string", "array"]})


def _plugin_models() -> dict[str, Any]:
    models = {}
    for name, point in installed_actions().items():
        try:
            models[name] = point.load()
        except Exception as error:
            raise BadValue(f"the package that offers the action {name!r} cannot be imported: {error}") from error
    return models
