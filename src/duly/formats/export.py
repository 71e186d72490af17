"""Writes definitions as a task file in canonical form: export, import and export again gives the same bytes."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel

from duly.formats.variables import holds_a_reference
from duly.model.actions.spec import ActionSpec
from duly.model.bundle import MODELS, Kind
from duly.model.validation.errors import model_in
from duly.model.validation.fields import fields_by_key

Definitions = Mapping[Kind, Mapping[str, Mapping[str, Any]]]

# What a reader looks for first. The other keys follow in the order of their model.
_ACTIONS = tuple(name.rstrip("_") for name in ActionSpec.ACTION_FIELDS)
_LEADING_IN_ACTIONS = ("name", "description", "task", *_ACTIONS, "steps", "schedule", "timezone")


def write_definitions(definitions: Definitions, format: Literal["yaml", "json"]) -> str:
    """Write a task file. `definitions` holds `to_data()` by kind and name."""
    sections: dict[str, Any] = {
        f"{kind}s": {name: as_written(kind, named[name]) for name in sorted(named)}
        for kind in MODELS
        if (named := definitions.get(kind))
    }
    if holds_a_reference(sections):  # stored text, which must not be taken for a variable when it is read back
        sections = {"vars": False, **sections}
    if format == "json":
        return json.dumps(sections, indent=2, ensure_ascii=False) + "\n"
    return "\n".join(dump_yaml({section: named}) for section, named in sections.items()) or "tasks: {}\n"


def dump_yaml(data: Any) -> str:
    """Write plain values as YAML, with their keys in the order given."""
    from duly.formats.yaml_writer import dump

    return dump(data)


def as_written(kind: Kind, data: Mapping[str, Any], *, sort: bool = True) -> Any:
    """Return a definition as a person would write it: keys in a fixed order, and short forms.

    Without `sort`, names that the user chose, such as those of parameters, keep their order. Inputs always do.
    """
    written = _ordered(data, MODELS[kind], sort)
    if kind == "task" and "inputs" in written:  # their order is that of the form
        written["inputs"] = {name: written["inputs"][name] for name in data["inputs"]}
    if kind == "connection" and written.keys() == {"url"}:
        return written["url"]
    return _short_task(written) if kind == "task" else written


def _ordered(value: Any, model: type[BaseModel] | None, sort: bool) -> Any:
    if isinstance(value, list | tuple):
        return [_ordered(item, model, sort) for item in value]
    if not isinstance(value, Mapping):
        return value
    layout = _layout(model) if model else {}
    keys = sorted(value, key=lambda key: (layout[key][0] if key in layout else len(layout), key if sort else ""))
    return {key: _ordered(value[key], layout[key][1] if key in layout else None, sort) for key in keys}


@cache
def _layout(model: type[BaseModel]) -> dict[str, tuple[int, type[BaseModel] | None]]:
    """Return each key's position, and the model below it."""
    fields = fields_by_key(model)
    leading = _LEADING_IN_ACTIONS if issubclass(model, ActionSpec) else ("name", "description")
    keys = dict.fromkeys([*(key for key in leading if key in fields), *fields])
    return {key: (place, model_in(fields[key])) for place, key in enumerate(keys)}


def _short_task(task: dict[str, Any]) -> dict[str, Any]:
    if cron := _only(task.get("schedule"), "cron"):
        task["schedule"] = cron
    elif every := _only(task.get("schedule"), "every"):
        task["schedule"] = f"every {every}"
    if count := _only(task.get("retries"), "count"):
        task["retries"] = count
    if channels := _only(task.get("notify"), "to"):
        task["notify"] = channels if len(channels) > 1 else channels[0]
    if "locks" in task:
        task["locks"] = [_only(use, "name") or use for use in task["locks"]]
    if task.get("window") == {}:
        task["window"] = True
    return _short_action(task)


def _short_action(action: dict[str, Any]) -> dict[str, Any]:
    if "steps" in action:
        action["steps"] = [_short_action(step) for step in action["steps"]]
    if "undo" in action:
        action["undo"] = _short_action(action["undo"])
    if "sql" in action and len(action["sql"].get("run", ())) == 1:
        action["sql"]["run"] = action["sql"]["run"][0]
    plugin = action.get("plugin")
    if not plugin or plugin["name"] in {*fields_by_key(MODELS["task"]), "name", "task", "needs"}:
        return action
    return dict((plugin["name"], plugin.get("options", {})) if pair[0] == "plugin" else pair for pair in action.items())


def _only(mapping: Any, key: str) -> Any:
    return mapping[key] if isinstance(mapping, dict) and mapping.keys() == {key} else None
