"""Parses YAML with the types of version 1.2, straight from the events of PyYAML's C parser.

PyYAML's own loader has the types of 1.1 (`NO` is false, `18:30` is 1110), takes repeated keys in silence, and
recurses in C, so that deep nesting would crash it.
"""

import re
from collections.abc import Callable
from typing import Any

import yaml
from yaml.cyaml import CParser  # type: ignore[attr-defined]

from duly.formats import limits
from duly.formats.document import Document, RawScalar, Unreadable, read_float, record_key, repeated_key
from duly.formats.yaml_errors import explain_syntax, unknown_alias
from duly.model.bundle import KeyPath

_WORDS: dict[str, Any] = {
    "": None,
    "null": None,
    "true": True,
    "false": False,
    **{word: RawScalar(word, None) for word in ("~", "Null", "NULL")},
    **{word: RawScalar(word, word[0] == "T") for word in ("True", "TRUE", "False", "FALSE")},
    **{word: RawScalar(word, float("nan")) for word in (".nan", ".NaN", ".NAN")},
    **{sign + word: RawScalar(word, float("inf")) for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
}
_NUMBER_STARTS = frozenset("0123456789+-.")
# Digits after a leading zero stay text: they are a postcode or a file mode more often than a number.
_INTEGER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,99})|0o[0-7]{1,99}|0x[0-9a-fA-F]{1,99}")
_FLOAT = re.compile(r"[-+]?(?:(?:\.[0-9]+|[0-9]+\.[0-9]*)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)")
_ALLOWED_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in ("str", "map", "seq"))


def parse_yaml(text: str) -> Document:
    if sum(map(text.count, (",", ":", "- "))) > limits.MAX_VALUES:
        raise Unreadable(limits.TOO_MANY_VALUES)
    builder = _Builder(with_lines=False)
    return Document(builder.build(text), lambda: _Builder(with_lines=True).build(text), builder.errors)


def _typed(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in _NUMBER_STARTS:
        if _INTEGER.fullmatch(text):
            number = int(text, 0)
            return number if str(number) == text else RawScalar(text, number)
        if _FLOAT.fullmatch(text):
            return read_float(text)
    return text


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


class _Builder:
    """Builds the values or, `with_lines`, their outline."""

    def __init__(self, *, with_lines: bool) -> None:
        self.with_lines = with_lines
        self.errors: list[tuple[KeyPath, int, str]] = []
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.path: list[str | int] = []
        # Both count what aliases stand for, since whoever reads the result pays for that.
        self.values = 0
        self.characters = 0

    def build(self, text: str) -> Any:
        self.file_size = len(text)
        self.next_event: Callable[[], Any] = CParser(text).get_event
        try:
            return self._stream()
        except yaml.YAMLError as error:
            raise explain_syntax(error, text) from None

    def _stream(self) -> Any:
        data = None
        while event := self.next_event():
            if type(event) is yaml.DocumentStartEvent and (found := self._value(self.next_event())) is not None:
                if data is not None:
                    raise Unreadable("a task file is one YAML document. Remove this '---'", _line(event))
                data = found
        return data

    def _value(self, event: Any) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event)
        values, characters = self.values, self.characters
        self.values += 1
        if values > limits.MAX_VALUES:
            raise Unreadable(limits.TOO_MANY_VALUES, _line(event))
        if event.tag and event.tag not in _ALLOWED_TAGS:
            message = "YAML reads a leading '!' as a tag, and task files have none. Put the value in quotes"
            raise Unreadable(message, _line(event))
        if kind is yaml.ScalarEvent:
            value = event.value
            self.characters += len(value)
            if event.implicit[0]:
                value = _typed(value)
        elif len(self.path) >= limits.MAX_DEPTH:
            raise Unreadable(limits.TOO_DEEP, _line(event))
        else:
            self.path.append(0)
            value = self._mapping() if kind is yaml.MappingStartEvent else self._list()
            self.path.pop()
        if event.anchor:
            self.anchors[event.anchor] = (value, self.values - values, self.characters - characters)
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise Unreadable(unknown_alias(event.anchor, self.anchors), _line(event))
        value, values, characters = self.anchors[event.anchor]
        self.values += values
        self.characters += characters
        if limit := limits.passed_expansion(self.values, self.characters, self.file_size):
            raise Unreadable(f"aliases expand the file past {limit}. Use fewer of them", _line(event))
        return value

    def _list(self) -> list[Any]:
        items: list[Any] = []
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            self.path[-1] = len(items)
            value = self._value(event)
            items.append((_line(event), value) if self.with_lines else value)
        return items

    def _mapping(self) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] | None = None
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            key = self.path[-1] = self._key(event)
            value = self._value(self.next_event())
            if key == "<<" and event.implicit[0]:
                if merged is not None:
                    self._record_error(event, "'<<' is given twice. Merge both at once, as in <<: [*first, *second]")
                merged = self._merged(value, event)
            elif self.with_lines:
                record_key(mapping, key, _line(event), value)
            elif key in mapping:
                self._record_error(event, repeated_key(key))
            else:
                mapping[key] = value
        return merged | mapping if merged else mapping

    def _key(self, event: Any) -> str:
        """Read a key as text however it looks: a task may be named `2027` or `null`."""
        if type(event) is not yaml.ScalarEvent:
            message = "a key must be plain text. If this is a value that starts with '{', '[' or '*', put it in quotes"
            raise Unreadable(message, _line(event))
        key: str = event.value
        self.values += 1
        self.characters += len(key)
        if event.anchor:
            self.anchors[event.anchor] = (key, 1, len(key))
        return key

    def _merged(self, value: Any, event: Any) -> dict[str, Any]:
        sources = [item[1] if self.with_lines else item for item in value] if isinstance(value, list) else [value]
        merged: dict[str, Any] = {}
        for source in reversed(sources):
            if isinstance(source, dict):
                merged.update(source)
            else:
                self._record_error(event, "'<<' merges mappings only. Give it an alias of one, as in <<: *common")
        return merged

    def _record_error(self, event: Any, message: str) -> None:
        self.errors.append((tuple(self.path[:-1]), _line(event), message))
