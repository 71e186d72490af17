"""Validates the parsed sections of one source into definitions, collecting every error."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cache
from types import NoneType
from typing import Any, get_args

from pydantic import ValidationError

from duly.errors import BadValue
from duly.formats import limits
from duly.formats.document import RawScalar, Unreadable
from duly.formats.values import ValueNormalizer
from duly.model.actions.plugins import PluginCall, installed_actions
from duly.model.bundle import MODELS, Bundle, Entry, KeyPath, Kind, Source
from duly.model.tasks.defaults import Defaults, DefaultsMerger, written_keys
from duly.model.tasks.task import Task
from duly.model.validation.errors import UnknownKey, explain, located, unknown_key
from duly.model.validation.fields import Definition, fields_by_key
from duly.model.validation.names import clean_name
from duly.timing.text import shown

SECTIONS: dict[str, Kind] = {f"{kind}s": kind for kind in MODELS}
BARE_KEYS: dict[Kind, str] = {"connection": "url", "lock": "capacity"}


class SectionReader:
    """Reads one source into a bundle of its own."""

    def __init__(self, source: Source, folder: str | None, *, from_text: bool) -> None:
        self.source = source
        self.folder = folder and _absolute(folder, "")
        self.bundle = Bundle(sources=[source])
        self.normalizer = ValueNormalizer(dates_as_text=from_text)
        self.merger = DefaultsMerger(Defaults())
        self._absolute = cache(_absolute)

    def read(self, data: Any) -> Bundle:
        """Validate all sections. Raises Unreadable where a limit is passed."""
        if _is_empty(data) or data == {}:
            if self.source.label:
                self.bundle.warnings.append(self.source.problem((), "the file defines nothing"))
            return self.bundle
        if not isinstance(data, Mapping):
            raise Unreadable(f"a task file holds sections, such as 'tasks', and this one holds {_describe_value(data)}")
        sections = {key: body for key, body in data.items() if self._is_section(key, body)}
        if sum(len(body) for key, body in sections.items() if key != "defaults") > limits.MAX_DEFINITIONS:
            raise Unreadable(limits.TOO_MANY_DEFINITIONS)
        if "defaults" in sections:
            defaults = self._defaults(sections.pop("defaults"))
            excess = len(json.dumps(defaults.to_data(), ensure_ascii=False)) - limits.FREE_DEFAULTS
            if excess * len(sections.get("tasks", ())) > limits.FREE_EXPANSION:
                raise Unreadable(limits.TOO_MANY_DEFAULTS, path=("defaults",))
            self.merger = DefaultsMerger(defaults)
        for section, definitions in sections.items():
            self._section(section, definitions)
        return self.bundle

    def _report(self, errors: Iterable[tuple[KeyPath, str]], within: KeyPath = ()) -> None:
        self.bundle.problems += located(errors, self.source, within)

    def _is_section(self, key: Any, body: Any) -> bool:
        if key != "defaults" and key not in SECTIONS:
            if key != "$schema" and not str(key).startswith("x-"):
                is_task = isinstance(body, Mapping) and any(name in body for name in ("command", "python", "schedule"))
                message, _ = unknown_key(str(key), ["defaults", *SECTIONS], "tasks" if is_task else None)
                self._report([((UnknownKey(key),), message)])
            return False
        if isinstance(body, Mapping) or (key == "defaults" and isinstance(body, Defaults)):
            return True
        if not _is_empty(body):
            what = "keys" if key == "defaults" else f"the names of {key}"
            advice = ". Write each name as a key, with no '-' before it" if isinstance(body, list) else ""
            message = f"must be a mapping of {what} to their values, not {_describe_value(body)}{advice}"
            self._report([((key,), message)])
        return False

    def _normalize(self, value: Any, path: KeyPath) -> tuple[Any, Set[KeyPath]]:
        """Normalize a value and report its errors. Also returns the paths of those errors."""
        value = self.normalizer.normalize(value, path)
        if not self.normalizer.errors:
            return value, frozenset()
        errors, self.normalizer.errors = self.normalizer.errors, []
        self._report(errors)
        return value, {place for place, _ in errors}

    def _defaults(self, written: Mapping[str, Any] | Defaults) -> Defaults:
        """Validate the defaults key by key, so that a bad one is reported once and the others still apply."""
        valid = {}
        for key, value in (written_keys(written) if isinstance(written, Defaults) else written).items():
            one, reported = self._normalize({key: value}, ("defaults",))
            if self._validated(Defaults, _without_empty(one, Defaults), ("defaults",), reported):
                valid.update(_without_empty(one, Defaults))
        return Defaults.model_validate(valid)

    def _section(self, section: str, definitions: Mapping[Any, Any]) -> None:
        kind = SECTIONS[section]
        names: dict[str, Any] = {}
        for key, body in definitions.items():
            path = (section, str(key))
            try:
                name = clean_name(str(key))
                if name in names:
                    raise BadValue(f"{key!r} is the same name as {names[name]!r}. Rename one")
                names[name] = key
            except BadValue as error:
                self._report([(path, str(error))])
                name = ""
            spec = self._definition(kind, body, path)
            if spec is not None and name:
                self.bundle.entries.append(Entry(kind, name, spec, self.source))
            else:
                self.bundle.broken.add((kind, name or str(key)))

    def _definition(self, kind: Kind, body: Any, path: KeyPath) -> Definition | None:
        model = MODELS[kind]
        body, reported = self._normalize(written_keys(body) if isinstance(body, model) else body, path)
        if body is None:
            body = {}
        elif not isinstance(body, dict) and kind in BARE_KEYS:
            body = {BARE_KEYS[kind]: body}
        elif not isinstance(body, dict):
            example = ", such as 'command: …'" if kind == "task" else ""
            self._report([(path, f"a {kind} is a mapping of keys to values{example}, not {_describe_value(body)}")])
            return None
        if kind == "task":
            body = self._with_folder(self.merger.task(body))
        elif kind == "timetable":
            body = self.merger.timetable(body)
        body = _without_empty(body, model)
        spec = self._validated(model, body, path, reported)
        return None if isinstance(spec, Task) and not self._check_plugins(spec, body, path) else spec

    def _validated(
        self, model: type[Definition], body: Any, path: KeyPath, reported: Set[KeyPath]
    ) -> Definition | None:
        """Validate a definition and report its errors, except at paths that are `reported` already."""
        try:
            spec = model.model_validate(body)
        except ValidationError as error:
            self._report([(keys, text) for keys, text in explain(error, model) if (*path, *keys) not in reported], path)
            return None
        return None if reported else spec

    def _with_folder(self, task: dict[str, Any]) -> dict[str, Any]:
        given = task.get("folder")
        if "folder" not in task:  # an empty one means none, as an export says of a task that came from no file
            task["folder"] = self.folder
        elif isinstance(given, str) and given.isprintable() and not given.startswith("${"):
            task["folder"] = self._absolute(given, self.folder or "")
        return task

    def _check_plugins(self, task: Task, written: dict[str, Any], path: KeyPath) -> bool:
        if not (task.plugin or task.steps or task.undo):
            return True
        count = len(self.bundle.problems)
        for keys, call in _plugin_calls(task):
            keys += ("plugin", "options") if _is_written(written, (*keys, "plugin")) else (call.name,)
            try:
                call.load()
            except ValidationError as error:
                self._report(explain(error, installed_actions()[call.name].load()), (*path, *keys))
            except BadValue as error:
                self._report([(keys[:-1], str(error))], path)
        return len(self.bundle.problems) == count


def _plugin_calls(task: Task) -> Iterator[tuple[KeyPath, PluginCall]]:
    for keys, work in (((), task), *((("steps", index), step) for index, step in enumerate(task.steps))):
        if work.plugin:
            yield keys, work.plugin
        if work.undo and work.undo.plugin:
            yield (*keys, "undo"), work.undo.plugin


def _is_written(value: Any, keys: KeyPath) -> bool:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return False
    return True


def _absolute(folder: str, base: str) -> str:
    # Not Path.resolve: a symbolic link such as `current` must still be followed afresh at each run.
    return os.path.abspath(os.path.join(base, os.path.expanduser(folder)))  # noqa: PTH100, PTH111, PTH118


def _without_empty(body: dict[str, Any], model: type[Definition]) -> dict[str, Any]:
    """Drop keys with no value, such as a bare `env:`. An unknown key stays, to be rejected."""
    return {key: value for key, value in body.items() if value is not None or key not in _never_empty(model)}


@cache
def _never_empty(model: type[Definition]) -> frozenset[str]:
    return frozenset(key for key, annotation in fields_by_key(model).items() if NoneType not in get_args(annotation))


def _is_empty(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, RawScalar) and value.value is None)


def _describe_value(value: Any) -> str:
    return shown(value.text if isinstance(value, RawScalar) else value)
