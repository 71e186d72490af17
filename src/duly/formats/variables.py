"""Fills in `${var:NAME}` as a task file is read."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, time
from typing import Any, NamedTuple

from duly.errors import BadValue
from duly.formats import limits
from duly.formats.document import RawScalar, Unreadable
from duly.timing.text import did_you_mean, shown

NAME = re.compile(r"[^\W\d][\w.-]*")
# A name starts with a letter, which leaves the shell its own `${var:-default}` and `${var:0:3}`.
REFERENCE = re.compile(rf"(?<!\$)\$\{{var:({NAME.pattern})\}}")
_SETS_SHELL_VARIABLE = re.compile(r"(?<![\w.-])var=|\b(?:for|read)\s[\w -]{0,80}?(?<![\w-])var\b")
_MAX_HINTS = 50  # each is compared with every name


@dataclass(slots=True)
class GivenVariables:
    """The variables that are given from outside a task file. They win over its own `vars`."""

    from_files: dict[str, Any] = field(default_factory=dict)
    by_name: dict[str, Any] = field(default_factory=dict)
    """As `--var` gives them. They win over the files'."""
    wanted: set[str] = field(default_factory=set)
    """The names that the task files have declared or used so far."""
    empty_files: list[str] = field(default_factory=list)


class _Filled(NamedTuple):
    value: Any
    values: int
    characters: int


class Variables:
    """The variables of one task file. The value of one may refer to others."""

    def __init__(self, own: Mapping[str, Any], given: GivenVariables, file_size: int) -> None:
        self._own, self._given, self._file_size = own, given, file_size
        self._filled: dict[str, _Filled] = {}
        self._pending: list[str] = []
        # What references stand for, counted at each use.
        self._values = self._characters = 0
        self._hints = 0
        self.taken: dict[str, Any] = {}
        """The given variables that the file has used."""
        given.wanted.update(own)

    def __bool__(self) -> bool:
        return bool(self._own or self._given.from_files or self._given.by_name)

    def fill(self, text: str) -> Any:
        """Replace the references in a text. One that is the whole text gives its value, which may be of any type."""
        if whole := REFERENCE.fullmatch(text):
            return self._use(whole[1])
        return REFERENCE.sub(lambda found: _as_text(found, self._use(found[1])), text)

    def _use(self, name: str) -> Any:
        if name not in self._filled:
            self._filled[name] = self._evaluate(name)
        value, values, characters = self._filled[name]
        self._values += values
        self._characters += characters
        if limit := limits.passed_expansion(self._values, self._characters, self._file_size):
            raise Unreadable(f"variables expand the file past {limit}. Use fewer or shorter ones")
        return value

    def _evaluate(self, name: str) -> _Filled:
        if name in self._pending:
            cycle = " → ".join(filter(None, [*self._pending[self._pending.index(name) :], name]))
            raise BadValue(f"these variables refer to each other in a cycle: {cycle}. Give one a plain value")
        written = self._written(name)
        self._pending.append(name)
        try:
            value = self._fill_all(written)
        finally:
            self._pending.pop()
        parts = list(_parts(value))
        return _Filled(value, len(parts), sum(len(part) for part in parts if isinstance(part, str)))

    def _fill_all(self, value: Any) -> Any:
        if len(self._pending) > limits.MAX_DEPTH:
            raise Unreadable(f"variables are nested deeper than the limit of {limits.MAX_DEPTH} levels. Flatten them")
        if not isinstance(value, Mapping | list | tuple):
            return self.fill(value) if isinstance(value, str) else value
        self._pending.append("")
        try:
            if isinstance(value, Mapping):
                return {key: self._fill_all(inner) for key, inner in value.items()}
            return [self._fill_all(inner) for inner in value]
        finally:
            self._pending.pop()

    def _written(self, name: str) -> Any:
        given = self._given
        given.wanted.add(name)
        if name in given.by_name:
            replaced = given.from_files.get(name, self._own.get(name))
            self.taken[name] = _typed_like(replaced, given.by_name[name], name)
        elif name in given.from_files:
            self.taken[name] = given.from_files[name]
        elif name not in self._own:
            raise BadValue(self._unknown(name))
        elif _plain(self._own[name]) is None:
            raise BadValue(f"the variable {name!r} has no value. Give it with --vars FILE or --var {name}=VALUE")
        return self.taken[name] if name in self.taken else self._own[name]

    def _unknown(self, name: str) -> str:
        self._hints += 1
        known = [*self._own, *self._given.from_files, *self._given.by_name] if self._hints <= _MAX_HINTS else []
        user = next((f", which the variable {each!r} uses" for each in reversed(self._pending) if each), "")
        fix = did_you_mean(name, known) or " Define it under 'vars', or give it with --vars or --var"
        as_text = "" if self else ". If it is meant as text, add 'vars: false' to the file"
        return f"unknown variable {name!r}{user}.{fix}{as_text}"


def why_not_a_name(name: object) -> str | None:
    if isinstance(name, str) and NAME.fullmatch(name):
        return None
    return f"{shown(name)} cannot name a variable. Start with a letter, and then use letters, digits, '_', '-' or '.'"


def holds_a_reference(value: Any) -> bool:
    return any(isinstance(part, str) and REFERENCE.search(part) for part in _parts(value))


def sets_a_shell_variable(value: Any) -> bool:
    """Return whether a command may have a variable called `var`, of which `${var:start}` is a part in bash."""
    return any(isinstance(part, str) and (part == "var" or _SETS_SHELL_VARIABLE.search(part)) for part in _parts(value))


def _parts(value: Any) -> Iterator[Any]:
    """Yield a value, and every key and value within it."""
    stack, seen = [value], 0
    while stack and (seen := seen + 1) <= limits.MAX_VALUES:  # a program's values may hold themselves
        yield (part := stack.pop())
        if isinstance(part, Mapping):
            stack += (*part, *part.values())
        elif isinstance(part, list | tuple):
            stack += part


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, RawScalar) else value


def _as_text(reference: re.Match[str], value: Any) -> str:
    if _plain(value) is None:
        raise BadValue(f"{reference[0]} is used within a text, and is empty. For an empty text, give it the value ''")
    if isinstance(value, Mapping | list):
        raise BadValue(f"{reference[0]} is {shown(value)}, so it must be the whole value, with no text around it")
    if isinstance(value, RawScalar):
        return value.text
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else str(value)


def _kind(value: Any) -> str | None:
    """Name the type of a value that is not text."""
    match _plain(value):
        case bool():
            return "true or false"
        case int() | float():
            return "a number"
        case list() | tuple():
            return "a list, such as [a, b]"
        case Mapping():
            return "a mapping, such as {a: 1}"
    return None


def _typed_like(replaced: Any, value: Any, name: str) -> Any:
    """Read text from a command line as the type of the value that it replaces."""
    if not isinstance(value, str) or (kind := _kind(replaced)) is None:
        return value
    from duly.formats.yaml_reader import parse_yaml

    try:
        document = parse_yaml(value)
        if not document.errors and _kind(document.data) == kind:
            return document.data
    except Unreadable:
        pass
    if kind == "a number":  # a version or a duration may well be `2` here and `2.1.0` or `5m` there
        return value
    raise BadValue(f"the variable {name!r} is {kind}, and was given {shown(value)}")
