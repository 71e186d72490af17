"""Converts between a task's YAML and the form's fields. Only changed fields are written, so other keys stay."""

import shlex
from collections.abc import Mapping
from typing import Any

from duly.errors import BadValue, InvalidDefinition, Problem
from duly.formats.document import RawScalar, Unreadable, decode
from duly.formats.export import dump_yaml
from duly.formats.yaml_reader import parse_yaml
from duly.web.pages.task_fields import ACTIONS, FIELDS, Field

_SHORT_FORMS = {"retries": "count", "notify": "to", "http": "url"}
_FREE_VALUES = ("params", "json", "args", "items")


def values(yaml: str) -> dict[str, str]:
    """Return the text of each field for a task's YAML."""
    task = _task(yaml)
    shown = {path: _as_text(field, _get(task, path)) for path, field in FIELDS.items()}
    return {**shown, "action": next((action for action in ACTIONS if action in task), "" if task else "command")}


def merged(yaml: str, changes: Mapping[str, str]) -> str:
    """Return the YAML with the changed fields written into it."""
    if not changes:
        return yaml
    task = _task(yaml)
    if "action" in changes:
        task.pop("plugin", None)
        for fields in (fields for action, fields in ACTIONS.items() if action != changes["action"]):
            for field in fields:
                task.pop(field.path.partition(".")[0], None)
    # A switch goes last, so that turning it off also takes away what stands under it.
    for path in sorted(changes.keys() - {"action"}, key=lambda path: (path == "window", path)):
        if path not in FIELDS:
            raise BadValue(f"The form has no field {path!r}. Write that key in the YAML.")
        _put(task, path, _from_text(FIELDS[path], changes[path], _get(task, path)))
    return dump_yaml(task) if task else ""


def _task(yaml: str) -> dict[str, Any]:
    task = _parsed(yaml, "") or {}
    if not isinstance(task, dict):
        raise BadValue("A task is keys with their values, such as `command: date`.")
    for key, inner in _SHORT_FORMS.items():
        if task.get(key) is not None and not isinstance(task[key], dict):
            task[key] = {inner: task[key]}
    return task


def _parsed(yaml: str, path: str) -> Any:
    try:
        document = parse_yaml(decode(yaml))
    except Unreadable as error:
        raise InvalidDefinition([Problem(str(error), path, line=error.line)]) from None
    if document.errors:
        raise InvalidDefinition(Problem(message, path, line=line) for _, line, message in document.errors)
    return _plain(document.data, free=path.endswith(_FREE_VALUES))


def _plain(value: Any, *, free: bool) -> Any:
    """Resolve raw scalars: `1.10` is a number where any value may stand, and text anywhere else."""
    if isinstance(value, RawScalar):
        return value.value if free else value.text
    if isinstance(value, dict):
        return {key: _plain(each, free=free or key in _FREE_VALUES) for key, each in value.items()}
    return [_plain(each, free=free) for each in value] if isinstance(value, list) else value


def _get(task: Any, path: str) -> Any:
    for key in path.split("."):
        task = task.get(key) if isinstance(task, dict) else None
    return task


def _put(task: dict[str, Any], path: str, value: Any) -> None:
    key, _, inner = path.partition(".")
    if inner:
        below = task[key] if isinstance(task.get(key), dict) else {}
        _put(below, inner, value)
        value = below or (True if key == "window" and key in task else None)
    if value is None:
        task.pop(key, None)
    else:
        task[key] = value


def _name(item: Any) -> str:
    return str(item.get("name") if isinstance(item, dict) else item)


def _as_text(field: Field, value: Any) -> str:
    if value is None or value is False:
        return field.default if field.kind == "choice" else ""
    match field.kind, value:
        case "flag", _:
            return "true"
        case "choice", _:
            return next((each for each in field.choices if each.lower() == str(value).lower()), field.default)
        case "yaml", _:
            return dump_yaml(value).removesuffix("...\n").rstrip("\n")
        case "list", list():
            return ", ".join(map(_name, value))
        case "code", list():
            words = list(map(str, value))
            return (
                shlex.join(words) if field.path.endswith("command") else ";\n".join(each.rstrip("; ") for each in words)
            )
    return _name(value)


def _from_text(field: Field, text: str, before: Any) -> Any:
    if not text.strip():
        return None
    match field.kind:
        case "flag":
            return before or True
        case "choice":
            return None if text == field.default else text
        case "number" if text.strip().removeprefix("-").isdecimal() and len(text) < 20:
            return int(text)
        case "yaml":
            return _parsed(text, field.path)
        case "list":
            known = {_name(each): each for each in (before if isinstance(before, list) else [before])}
            return [known.get(name) or name for name in map(str.strip, text.split(",")) if name]
    return text if field.kind == "code" else text.strip()
