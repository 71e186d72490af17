"""Rewords pydantic's errors as plain messages, each at the key that the user wrote."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from duly.errors import Problem
from duly.model.actions.spec import ActionSpec
from duly.model.bundle import KeyPath, Source
from duly.model.validation.fields import fields_by_key
from duly.timing.text import closest_match, did_you_mean, listed, shown

# Duly writes these keys of a task or step itself. It accepts them, as exports hold them, but never suggests them.
INTERNAL_KEYS = frozenset({"plugin", "folder", "registered", "signature"})
_EMPTY = "must not be empty"
# By the first word of pydantic's error type.
_EXPECTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "bool": "true or false",
    **dict.fromkeys(("list", "tuple", "set", "frozen", "iterable", "sequence"), "a list"),
    **dict.fromkeys(("dict", "model", "mapping"), "a mapping of keys to values"),
    "invalid-json-value": "text, a number, true, false, a list or a mapping",
}
_BOUNDS = {
    "greater_than_equal": "too small: the least is",
    "greater_than": "too small: it must be above",
    "less_than_equal": "too large: the most is",
    "less_than": "too large: it must be below",
}


class UnknownKey(str):
    """Marks the last part of a path as an unknown key. The message names it, so the shown path leaves it out."""


def explain(error: ValidationError, model: type[BaseModel]) -> list[tuple[KeyPath, str]]:
    """Reword a validation error as messages, each with its path within `model`."""
    errors: list[tuple[KeyPath, str]] = []
    expected: dict[KeyPath, tuple[Any, list[str]]] = {}
    # A misspelt key is also a missing one, and a list whose only item is bad is also an empty one.
    redundant: set[tuple[KeyPath, str]] = set()
    for details in error.errors(include_url=False):
        path, owner = _follow(model, details["loc"])
        if wanted := _expected(details):
            expected.setdefault(path, (details["input"], []))[1].append(wanted)
        elif details["type"] == "extra_forbidden":
            key = str(details["loc"][-1])
            message, meant = _unknown_key_of(key, owner)
            errors.append(((*path[:-1], UnknownKey(key)), message))
            if meant:
                redundant.add((path[:-1], _missing(meant)))
        elif details["type"] == "missing":
            errors.append((path[:-1], _missing(details["loc"][-1])))
        else:
            errors.append((path, _message(details)))
    # A union fails once for each member: the one that got furthest names the cause.
    reached = {path[:end] for path, _ in errors for end in range(len(path) + 1)}
    reached |= {path[:end] for path in expected for end in range(len(path))}
    errors += [(path, _wrong_type(*wrong)) for path, wrong in expected.items() if path not in reached]
    redundant |= {(path[:end], _EMPTY) for path, _ in errors for end in range(len(path))}
    return [each for each in dict.fromkeys(errors) if each not in redundant]


def located(errors: Iterable[tuple[KeyPath, str]], source: Source, within: KeyPath = ()) -> list[Problem]:
    """Turn errors into problems with their file and line."""
    problems = []
    for keys, message in errors:
        path = (*within, *keys)
        line = source.line_of(path) if source.line_of else None
        named = path[:-1] if path and isinstance(path[-1], UnknownKey) else path
        problems.append(Problem(message, ".".join(map(_printable, named)), source.label, line))
    return problems


def unknown_key(key: str, valid: Sequence[str], parent: str | None = None) -> tuple[str, str | None]:
    """Return the message for an unknown key, and the key that it suggests. `parent` is where the key would be valid."""
    start = f"unknown key {shown(key)}."
    if key[:1].isspace() and key[0] != " ":
        return f"{start} It starts with the special space U+{ord(key[0]):04X}. Indent with plain spaces", None
    if (lower := key.strip().lower()) in valid:
        return f"{start} Keys are in lower case, with no spaces around them. Did you mean {lower!r}?", lower
    if ":" in key and key.partition(":")[0] in valid:
        return f"{start} Put a space after the colon", None
    if parent:
        return f"{start} It belongs under {parent!r}", None
    if meant := closest_match(key, valid):
        return f"{start} Did you mean {meant!r}?", meant
    return start + (f" The keys here are {listed(valid)}" if valid else " Remove it"), None


@lru_cache(maxsize=256)
def _unknown_key_of(key: str, owner: type[BaseModel] | None) -> tuple[str, str | None]:
    fields = _suggested_fields(owner) if owner else {}
    parents = [
        name
        for name, annotation in fields.items()
        for member in _members(annotation)
        if _is_model(member) and key in _suggested_fields(member)
    ]
    if len(parents) > 1:
        parents = ["schedule"] if "schedule" in parents else []
    return unknown_key(key, list(fields), parents[0] if parents else None)


def _suggested_fields(model: type[BaseModel]) -> dict[str, Any]:
    hidden = INTERNAL_KEYS if issubclass(model, ActionSpec) else ()  # the `files` action has a `folder` of its own
    return {key: annotation for key, annotation in fields_by_key(model).items() if key not in hidden}


def _printable(key: str | int) -> str:
    return str(key) if str(key).isprintable() and len(str(key)) <= 200 else shown(key)


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and get_origin(annotation) is None and issubclass(annotation, BaseModel)


def model_in(annotation: Any) -> type[BaseModel] | None:
    """Return the first model within a type annotation."""
    return annotation if _is_model(annotation) else next(filter(None, map(model_in, get_args(annotation))), None)


def _members(annotation: Any) -> list[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        return _members(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [member for option in get_args(annotation) for member in _members(option)]
    return [] if annotation is NoneType else [annotation]


def _follow(model: type[BaseModel], location: KeyPath) -> tuple[KeyPath, type[BaseModel] | None]:
    """Return an error's path without pydantic's labels for union members, and the model that its last key is in."""
    path: list[str | int] = []
    members: list[Any] = [model]
    owner = None
    labelled = False
    for part in location:
        if part == "[key]":
            break
        if len(members) > 1 and not labelled:
            members = [member for member in members if _is_model(member) and member.__name__ in str(part)] or members
            labelled = True
            continue
        for member in members:
            origin, arguments = get_origin(member), get_args(member)
            if _is_model(member):
                owner, below = member, fields_by_key(member).get(str(part))
            elif isinstance(origin, type) and arguments and (issubclass(origin, Mapping) or isinstance(part, int)):
                below = arguments[-1] if issubclass(origin, Mapping) else arguments[0]
            else:
                continue
            path.append(part)
            members, labelled = _members(below), False
            break
        else:
            break
    return tuple(path), owner


def _expected(details: ErrorDetails) -> str | None:
    kind = details["type"]
    if kind.endswith(("_type", "_parsing", "_from_float", "_number", "_size", "json-value")):
        return _EXPECTED.get(kind.partition("_")[0])
    return None


def _wrong_type(value: Any, wanted: list[str]) -> str:
    choices = listed(list(dict.fromkeys(wanted)), "or")
    if value is None:
        return f"the value is missing. Give {choices}"
    if isinstance(value, bool | int | float) and "text" in wanted:
        return f"must be text, not {_as_written(value)}. Put it in quotes"
    return f"must be {choices}, not {_as_written(value)}"


def _as_written(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else "nothing" if value is None else shown(value)


def _missing(key: str | int) -> str:
    return f"the key {key!r} is missing" if isinstance(key, str) else "the list has too few items"


def _message(details: ErrorDetails) -> str:
    kind, value, context = details["type"], details["input"], details.get("ctx", {})
    if kind in ("value_error", "assertion_error"):
        return str(context.get("error", details["msg"]))
    if kind in ("literal_error", "enum"):
        options = context["expected"].replace("True", "true").replace("False", "false")
        nearest = did_you_mean(value, re.findall(r"'([^']*)'", options)) if isinstance(value, str) else ""
        return f"must be {options}, not {_as_written(value)}{'.' if nearest else ''}{nearest}"
    if kind in _BOUNDS:
        return f"{shown(value)} is {_BOUNDS[kind]} {next(iter(context.values()))}"
    unit = "characters" if kind.startswith("string") else "items"
    if kind.endswith("too_short"):
        return _EMPTY if context["min_length"] == 1 else f"needs at least {context['min_length']} {unit}"
    if kind.endswith("too_long"):
        return f"has more than the limit of {context['max_length']:,} {unit}"
    if kind == "string_unicode":
        return "the text holds half of a character (a lone surrogate). Remove it"
    if kind == "invalid_key":
        return f"a key must be text, not {shown(value)}"
    message = re.sub(r"^(Input|String|Value) should", "must", details["msg"])
    return message[:1].lower() + message[1:]
