"""Parses TOML with the standard library, and finds the lines of keys, which that does not report."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any

from duly.formats import limits
from duly.formats.document import Document, Outline, Unreadable, line_at, read_float, record_key
from duly.timing.text import shown

_STRING = r""" "(?:[^"\\\n]++|\\.)*+" | '[^'\n]*+' """
_LONG_STRING = r""" "{3}(?:[^"\\]++|\\[\s\S]|"(?!""))*+"{3,5} | '{3}(?:[^']++|'(?!''))*+'{3,5} """
_TOKEN = re.compile(rf"""\#[^\n]* | {_LONG_STRING} | {_STRING} | [\[\]{{}},=.\n] | [^\s\[\]{{}},=."'\#]+""", re.VERBOSE)
_PART = rf"[ \t]*+(?:[\w-]++|{_STRING})[ \t]*+"
# tomllib needs time and memory by the square of a dotted key's length.
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_PART}\.){{{limits.MAX_DEPTH}}}", re.VERBOSE | re.MULTILINE)
_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")
_CAUSES = {
    "Invalid value": "TOML does not understand this value. Put text in plain quotes; flags are true or false",
    "Expected newline": "TOML does not expect more on this line. Put text, such as 90s or 6:30, in quotes",
    "Expected '='": "a key is followed by '=' in TOML. If the key holds spaces or accents, put it in quotes",
    "Expected ']": "the table's name is not closed. If it holds spaces or accents, put that part in quotes",
    "Unescaped": "a backslash starts an escape within double quotes. Use single quotes, or write it twice",
    "Invalid hex": "a backslash starts an escape within double quotes. Use single quotes, or write it twice",
    "Illegal character '\\n'": "the quote that opens on this line is never closed. Close it",
}


def parse_toml(text: str) -> Document:
    if sum(map(text.count, ",=[")) > limits.MAX_VALUES:
        raise Unreadable(limits.TOO_MANY_VALUES)
    if long_key := _LONG_KEY.search(text):
        raise Unreadable(limits.TOO_DEEP, line_at(text, long_key.end()))
    try:
        data = tomllib.loads(text, parse_float=read_float)
    except tomllib.TOMLDecodeError as error:
        raise _explain(str(error), text) from None
    except RecursionError:
        raise Unreadable(limits.TOO_DEEP) from None
    except ValueError:
        raise Unreadable("a number has thousands of digits. Put it in quotes") from None
    return Document(data, lambda: _Scanner(text).outline())


def _explain(message: str, text: str) -> Unreadable:
    place = _PLACE.search(message)
    line = int(place[1]) if place and place[1] else line_at(text, len(text.rstrip()))
    what = _PLACE.sub("", message)
    if re.search(r"\r(?!\n)", text):
        return Unreadable("TOML does not allow lines that end in CR alone. Save the file with LF or CRLF", line)
    if what.startswith(("Cannot ", "Duplicate")):
        written = shown(text.split("\n", line)[line - 1].strip().partition("=")[0].strip())
        return Unreadable(f"{written} or a key within it is given twice. Keep one, or rename the other", line)
    cause = next((cause for start, cause in _CAUSES.items() if what.startswith(start)), None)
    return Unreadable(cause or f"this is not valid TOML: {what[:1].lower()}{what[1:]}", line)


class _Scanner:
    """Builds the outline of valid TOML."""

    def __init__(self, text: str) -> None:
        self.line = 1
        self.tokens = self._tokens(text + "\n")

    def _tokens(self, text: str) -> Iterator[str]:
        for match in _TOKEN.finditer(text):
            if match[0][0] != "#":
                yield match[0]
                self.line += match[0].count("\n")

    def outline(self) -> Outline:
        top: dict[str, Any] = {}
        table = top
        for token in self.tokens:
            if token == "[":
                table = self._header(top)
            elif token not in ("\n", "]"):
                self._pair(table, token)
        return top

    def _header(self, top: dict[str, Any]) -> dict[str, Any]:
        first = next(self.tokens)
        if first != "[":
            return self._table(top, self._key(first))
        *above, last = self._key(next(self.tokens))
        table: dict[str, Any] = {}
        self._table(top, above).setdefault(last, (self.line, []))[1].append((self.line, table))
        return table

    def _key(self, token: str) -> list[str]:
        parts = []
        while token not in ("=", "]"):
            if token != ".":
                parts.append(tomllib.loads(f"k={token}")["k"] if token[0] in "\"'" else token)
            token = next(self.tokens)
        return parts

    def _table(self, table: dict[str, Any], keys: list[str]) -> dict[str, Any]:
        for key in keys:
            below = table[key][1] if key in table else None
            if isinstance(below, list) and below:
                below = below[-1][1]
            if not isinstance(below, dict):
                record_key(table, key, self.line, below := {})
            table = below
        return table

    def _pair(self, table: dict[str, Any], first: str) -> str:
        *above, last = self._key(first)
        table, line = self._table(table, above), self.line
        below, end = self._value(next(self.tokens))
        record_key(table, last, line, below)
        return end

    def _value(self, token: str) -> tuple[Outline, str]:
        """Scan a value. Returns its outline and the token that ends it."""
        below: Any = [] if token == "[" else {} if token == "{" else None
        if below is not None:
            token = next(self.tokens)
            while token not in ("]", "}"):
                if token in (",", "\n"):
                    token = next(self.tokens)
                elif isinstance(below, dict):
                    token = self._pair(below, token)
                else:
                    line, (item, token) = self.line, self._value(token)
                    below.append((line, item))
            token = next(self.tokens)
        while token not in (",", "]", "}", "\n"):
            token = next(self.tokens)
        return below, token
