"""What a JSON Schema allows, in a few words."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from tools.reference.markdown import code, either

Schema = dict[str, Any]

# The schema calls all of these text. Their first example tells them apart.
_KINDS = {
    "90s": "duration",
    "10s": "duration",
    "512MB": "size",
    "2027-01-05 06:30": "moment",
    "2027-12-24": "date",
    "06:30": "time of day",
    "Europe/Berlin": "zone",
}
_TYPES = {"string": "text", "integer": "whole number", "number": "number"}


def allowed(schema: Schema, refer: Callable[[str], str] = str) -> str:
    """`refer` gives the words for the model of that name."""
    return either(_forms(schema, refer))


def _forms(schema: Schema, refer: Callable[[str], str]) -> Iterator[str]:
    examples = schema.get("examples", [])
    if "$ref" in schema:
        yield refer(schema["$ref"].rpartition("/")[2])
    elif "anyOf" in schema:
        yield from _choices(schema["anyOf"], refer)
    elif "enum" in schema or "const" in schema:
        yield from (code(spelled(value)) for value in schema.get("enum") or [schema["const"]])
    elif examples and spelled(examples[0]) in _KINDS:
        yield _KINDS[examples[0]]
    elif examples:
        yield "such as " + either(code(spelled(example)) for example in examples)
    elif schema["type"] == "array":
        yield f"list of {allowed(schema['items'], refer)}"
    elif schema["type"] == "object":
        yield (
            code("{" + ", ".join(f"{key}: …" for key in schema["properties"]) + "}")
            if "properties" in schema
            else "mapping"
        )
    elif schema["type"] == "boolean":
        yield from ("`true`", "`false`")
    elif isinstance(schema["type"], list):
        yield "text"
    else:
        yield _TYPES[schema["type"]] + _range(schema)


def _choices(choices: list[Schema], refer: Callable[[str], str]) -> Iterator[str]:
    choices = [choice for choice in choices if choice.get("type") != "null" and "pattern" not in choice]
    if _keeps_spelling(choices):
        choices = [choice for choice in choices if choice.get("type") not in ("number", "boolean")]
    lists = [choice for choice in choices if choice.get("type") == "array"]
    single = [form for choice in choices if choice not in lists for form in _forms(choice, refer)]
    yield from single
    for each in lists:
        if set(_forms(each["items"], refer)) <= set(single):
            yield "a list"
        else:
            yield from _forms(each, refer)


def _keeps_spelling(choices: list[Schema]) -> bool:
    """Such a key takes `1.10` and `true` as the text that they are written with."""
    kinds = [choice.get("type") for choice in choices]
    return "string" in kinds and "boolean" in kinds and ("number" in kinds or "array" in kinds)


def _range(schema: Schema) -> str:
    if "maximum" in schema:
        return f", {schema['minimum']:,} to {schema['maximum']:,}"
    return f", from {schema['minimum']:,}" if "minimum" in schema else ""


def default(schema: Schema) -> str:
    value = schema.get("default")
    if value is None or value == []:
        return ""
    if allowed(schema) == "size" and value % 2**20 == 0:
        value = f"{value // 2**20}MiB"
    return code(spelled(value))


def spelled(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(spelled, value))}]"
    return value if isinstance(value, str) else json.dumps(value)
