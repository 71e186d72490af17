"""Converts between a definition's YAML and a form's fields. Only changed fields are written, so other keys stay."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from duly.errors import BadValue, InvalidDefinition
from duly.formats.export import dump_yaml
from duly.web.pages.forms.field import Field, parse

MAX_ROWS = 200
"""A longer list is edited as YAML."""

_SWITCHES = ("window", "external", "approve")
"""The keys that hold `true` while nothing is under them."""

Data = dict[str, Any]


class Row(NamedTuple):
    """One row of a list, as the form has it now."""

    was: int | None
    """Its index in the YAML; None for a new one."""
    changes: Mapping[str, str]


@dataclass(frozen=True)
class Form:
    """The fields of one kind of definition, or of one row of a list in it."""

    fields: Sequence[Field]
    actions: Mapping[str, Sequence[Field]] = field(default_factory=dict)
    """Alternatives, of which the field `action` chooses one."""
    lists: Mapping[str, "Form"] = field(default_factory=dict)
    """The form of a row, by the key of its list."""
    short_forms: Mapping[str, str] = field(default_factory=dict)
    """For a key that may hold a bare value, the inner key that this stands for."""

    def values(self, yaml: str) -> dict[str, str]:
        """Return the text of each field."""
        return self._texts(self._opened(parse(yaml)))

    def rows(self, yaml: str) -> dict[str, list[dict[str, str]] | None]:
        """Return the texts of each list's rows, or None for a list that the form cannot show."""
        data = self._opened(parse(yaml))
        found: dict[str, list[dict[str, str]] | None] = dict.fromkeys(self.lists)
        for key, form in self.lists.items():
            items = data.get(key) or []
            if isinstance(items, list) and len(items) <= MAX_ROWS and all(isinstance(it, dict) for it in items):
                found[key] = [form._texts(form._opened(item)) for item in items]
        return found

    def merged(self, yaml: str, changes: Mapping[str, str], rows: Mapping[str, Sequence[Row]] | None = None) -> str:
        """Return the YAML with the changed fields, and the changed lists, written into it."""
        if not changes and not rows:
            return yaml
        data = self._changed(parse(yaml), changes)
        for key, listed in (rows or {}).items():
            if key not in self.lists:
                raise BadValue(f"The form has no list {key!r}.")
            before = data[key] if isinstance(data.get(key), list) else []
            items = [self.lists[key]._row(before, row, f"{key}.{index}") for index, row in enumerate(listed)]
            _put(data, key, items or None)
        return dump_yaml(data) if data else ""

    def expand(self, data: Any) -> Any:
        """Return the values as the fields see them. A form overrides this to split a key, such as a URL."""
        return data

    def collapse(self, data: Data, changed: set[str]) -> Data:
        """Undo `expand`, given the paths of the fields that were changed."""
        return data

    @cached_property
    def _by_path(self) -> dict[str, Field]:
        return {each.path: each for group in (self.fields, *self.actions.values()) for each in group}

    def _opened(self, written: Any) -> Data:
        data = self.expand(deepcopy(written) or {})
        if not isinstance(data, dict):
            raise BadValue("A definition is keys with their values, one a line, such as `description: Nightly backup`.")
        for key, inner in self.short_forms.items():
            if data.get(key) is not None and data[key] is not True and not isinstance(data[key], dict):
                data[key] = {inner: data[key]}
        return data

    def _texts(self, data: Data) -> dict[str, str]:
        texts = {path: each.text(_get(data, path)) for path, each in self._by_path.items()}
        if self.actions:
            has_other = bool(data.keys() - {path.partition(".")[0] for path in self._by_path})
            texts["action"] = next((it for it in self.actions if it in data), "" if has_other else "command")
        return texts

    def _changed(self, written: Any, changes: Mapping[str, str]) -> Data:
        data = self._opened(written)
        if "action" in changes:
            data.pop("plugin", None)
            for action in self.actions.keys() - {changes["action"]}:
                for key in {action, *(each.path.partition(".")[0] for each in self.actions[action])}:
                    data.pop(key, None)
            if changes["action"] in _SWITCHES:
                data.setdefault(changes["action"], True)
        # A switch goes last, so that turning it off also removes the keys under it.
        for path in sorted(changes.keys() - {"action"}, key=lambda path: (path == "window", path)):
            if path not in self._by_path:
                raise BadValue(f"The form has no field {path!r}.")
            _put(data, path, self._by_path[path].value(changes[path], _get(data, path)))
        return self.collapse(data, set(changes))

    def _row(self, before: Sequence[Any], row: Row, path: str) -> Any:
        if row.was is not None and not 0 <= row.was < len(before):
            raise BadValue(f"{path} comes from a row that the definition does not have.")
        written = {} if row.was is None else before[row.was]
        try:
            return self._changed(written, row.changes) if row.changes else written
        except InvalidDefinition as error:
            raise InvalidDefinition(replace(it, path=f"{path}.{it.path}") for it in error.problems) from None


def _get(data: Any, path: str) -> Any:
    for key in path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _put(data: Data, path: str, value: Any) -> None:
    key, _, inner = path.partition(".")
    if inner:
        below = data[key] if isinstance(data.get(key), dict) else {}
        _put(below, inner, value)
        value = below or (True if key in _SWITCHES and key in data else None)
    if value is None:
        data.pop(key, None)
    else:
        data[key] = value
