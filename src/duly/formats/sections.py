"""Validates the parsed sections of one source into definitions, collecting every error."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Set
from difflib import get_close_matches
from functools import cache
from types import NoneType
from typing import Any, get_args

from pydantic import ValidationError

from duly.errors import BadValue
from duly.formats import limits
from duly.formats.document import RawScalar, Unreadable
from duly.formats.values import ValueNormalizer
from duly.formats.variables import REFERENCE, GivenVariables, Variables, sets_a_shell_variable, why_not_a_name
from duly.model.actions.plugins import PluginCall, installed_actions
from duly.model.bundle import MODELS, Bundle, Entry, KeyPath, Kind, Source
from duly.model.tasks.defaults import Defaults, DefaultsMerger, written_keys
from duly.model.tasks.task import Task
from duly.model.validation.errors import UnknownKey, explain, located, unknown_key
from duly.model.validation.fields import Definition, fields_by_key
from duly.model.validation.names import clean_name
from duly.model.validation.secret_keys import resolves_secrets
from duly.text import abridged
from duly.timing.text import shown

SECTIONS: dict[str, Kind] = {f"{kind}s": kind for kind in MODELS}
BARE_KEYS: dict[Kind, str] = {"connection": "url", "lock": "capacity"}
_TOP_KEYS = ("vars", "defaults", *SECTIONS)


class SectionReader:
    """Reads one source into a bundle of its own. Variables are filled in only if `given` is there, even empty."""

    def __init__(
        self, source: Source, folder: str | None, *, from_text: bool, given: GivenVariables | None = None, size: int = 0
    ) -> None:
        self.source = source
        self.folder = folder and _absolute(folder, "")
        self.bundle = Bundle(sources=[source])
        self.normalizer = ValueNormalizer(dates_as_text=from_text)
        self.merger = DefaultsMerger(Defaults())
        self.taken_variables: Mapping[str, Any] = {}
        self._given, self._size = given, size
        self._without_user: list[str] = []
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
        if self._given is not None and data.get("vars") is not False:
            self._use_variables(sections.pop("vars", {}), self._given, data)
        if data.keys() == {"vars"} and self.source.label:
            message = "the file defines nothing. Its 'vars' reach other files only if you pass it with --vars"
            self._warn((), message)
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
        if self._without_user:
            names = abridged(self._without_user, 5)
            message = f"only a command can run as a user, so these run as the worker's account: {names}"
            self._warn(("defaults", "user"), f"{message}. If that is right, give them an empty 'user:'")
        return self.bundle

    def _use_variables(self, own: Mapping[str, Any], given: GivenVariables, data: Mapping[str, Any]) -> None:
        self._report((("vars", str(name)), why) for name in own if (why := why_not_a_name(name)))
        variables = Variables({str(name): value for name, value in own.items()}, given, self._size)
        has_shell_variable = cache(lambda: sets_a_shell_variable(data))

        def fill(text: str, path: KeyPath) -> Any:
            # A file that knows nothing of variables may hold such text for a reason of its own.
            found = None if variables else REFERENCE.search(text)
            if found and (path[-1] == "description" or has_shell_variable()):
                self._warn(path, f"{found[0]} is left as text. If that is right, add 'vars: false' to the file")
                return text
            return variables.fill(text)

        self.normalizer.fill, self.taken_variables = fill, variables.taken

    def _warn(self, path: KeyPath, message: str) -> None:
        self.bundle.warnings.append(self.source.problem(path, message))

    def _report(self, errors: Iterable[tuple[KeyPath, str]], within: KeyPath = ()) -> None:
        self.bundle.problems += located(errors, self.source, within)

    def _is_section(self, key: Any, body: Any) -> bool:
        if key not in _TOP_KEYS:
            if not _is_for_others(key):
                message, _ = unknown_key(str(key), _TOP_KEYS, "tasks" if _is_like_a_task(body) else None)
                self._report([((UnknownKey(key),), message)])
            return False
        if isinstance(body, Mapping) or (key == "defaults" and isinstance(body, Defaults)):
            return True
        if not _is_empty(body) and not (key == "vars" and body is False):
            what = {"defaults": "keys", "vars": "names"}.get(key, f"the names of {key}")
            advice = ". Write each name as a key, with no '-' before it" if isinstance(body, list) else ""
            message = f"must be a mapping of {what} to their values, not {_describe_value(body)}{advice}"
            self._report([((key,), message)])
        return False

    def _normalize(self, value: Any, path: KeyPath) -> tuple[Any, Set[KeyPath]]:
        """Normalize a value and report its errors. Also returns the paths of those errors."""
        self.normalizer.secrets.clear()
        value = self.normalizer.normalize(value, path)
        for place, reference in self.normalizer.secrets:
            if not resolves_secrets(place):
                self._warn(place, f"{reference} is not resolved in this key, and stays as text. {_advice(place)}")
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
            return self._task(body, path, reported)
        if kind == "timetable":
            body = self.merger.timetable(body)
        return self._validated(model, _without_empty(body, model), path, reported)

    def _task(self, own: dict[str, Any], path: KeyPath, reported: Set[KeyPath]) -> Definition | None:
        body = _without_empty(self._with_folder(self.merger.task(own)), Task)
        count = len(self.bundle.problems)
        spec = self._validated(Task, body, path, reported)
        if spec is None and (misfits := self.merger.misfits(body, own)):
            del self.bundle.problems[count:]
            body = {key: value for key, value in body.items() if key not in misfits}
            spec = self._validated(Task, body, path, reported)
            if "user" in misfits:
                self._without_user.append(str(path[-1]))
        return spec if isinstance(spec, Task) and self._check_plugins(spec, body, path) else None

    def _validated(
        self, model: type[Definition], body: Any, path: KeyPath, reported: Set[KeyPath]
    ) -> Definition | None:
        """Validate a definition and report its errors, except within values that are `reported` already."""
        try:
            spec = model.model_validate(body)
        except ValidationError as error:
            for keys, text in explain(error, model):
                places = [(*path, *keys[:end]) for end in range(len(keys) + 1)]
                if reported.isdisjoint(places):
                    self._report([(keys, self._with_secret_hint(text, places))], path)
            return None
        return None if reported else spec

    def _with_secret_hint(self, message: str, places: list[KeyPath]) -> str:
        for place, reference in self.normalizer.secrets:
            if place in places and not resolves_secrets(place):
                return f"{message.rstrip('.')}. {reference} is not resolved in this key. {_advice(place)}"
        return message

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


def is_another_kind_of_file(data: Any) -> bool:
    """Return whether a file that was found in a folder has no sign of being a task file, even a misspelt one."""
    if not isinstance(data, Mapping):
        return not _is_empty(data)
    others = {key: body for key, body in data.items() if key != "vars" and not _is_for_others(key)}
    return bool(others) and not any(
        _is_like_a_task(body) or _is_like_a_section(key, body) for key, body in others.items()
    )


def _is_like_a_section(key: str, body: Any) -> bool:
    if key == "project" or not isinstance(body, Mapping | list | None):  # pyproject.toml has a 'project'
        return False
    return bool(get_close_matches(key[:20].lower(), ["defaults", *SECTIONS], cutoff=0.8))


def _is_for_others(key: Any) -> bool:
    return key == "$schema" or str(key).startswith("x-")


def _is_like_a_task(body: Any) -> bool:
    return isinstance(body, Mapping) and any(name in body for name in ("command", "python", "schedule"))


def _advice(path: KeyPath) -> str:
    if "sql" in path or "query" in path:
        return "Give it under 'params', and bind it as :name"
    return "For a value that differs between environments, use ${var:NAME}"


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
    # Not Path.resolve: a symbolic link such as `current` must still be followed again at each run.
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
