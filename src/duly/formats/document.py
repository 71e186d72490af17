"""What all readers share: decoding text, the parsed document, and finding the line of a key."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from duly.errors import DulyError
from duly.formats import limits
from duly.model.bundle import KeyPath

# Mirrors a document's mappings and lists. Each key or item holds (line, what is below it).
Outline = dict[str, tuple[int, Any]] | list[tuple[int, Any]] | None
# Before a line's value begins, where it cannot be part of any text.
_SPECIAL_SPACE = re.compile(r"""[-\w "'.]*+[:=]? *+([\xa0\u2000-\u200b\u202f\u3000])""")


class Unreadable(DulyError):
    """An error that stops the reading of a file."""

    def __init__(self, message: str, line: int | None = None, path: KeyPath = ()) -> None:
        super().__init__(message)
        self.line = line
        self.path = path


@dataclass(frozen=True, slots=True)
class RawScalar:
    """A parsed value with its source text, where converting it back would differ: `1.10`, `True`."""

    text: str
    value: float | bool | None


@dataclass
class Document:
    """A parsed file: its values, a way to find their lines, and the errors that did not stop the parser."""

    data: Any
    find_outline: Callable[[], Outline]
    errors: list[tuple[KeyPath, int, str]] = field(default_factory=list)


class Lines:
    """Finds the line of a key path. The file is parsed a second time only if a line is asked for."""

    def __init__(self, find_outline: Callable[[], Outline]) -> None:
        self._outline = cache(find_outline)

    def __call__(self, path: KeyPath) -> int | None:
        line, below = None, self._outline()
        for key in path:
            if isinstance(below, list) and isinstance(key, int) and 0 <= key < len(below):
                line, below = below[key]
            elif isinstance(below, dict) and isinstance(key, int):
                continue  # one item that stands for a list of one
            elif isinstance(below, dict) and (found := below.get(str(key)) or below.get(outline_key(str(key)))):
                line, below = found
            else:
                break
        return line


def outline_key(key: str) -> str:
    """Normalize a key as the names of definitions are, so that either spelling finds its line."""
    return unicodedata.normalize("NFC", key.strip())


def record_key(outline: dict[str, tuple[int, Any]], key: str, line: int, below: Any) -> None:
    outline[key] = (line, below)
    outline.setdefault(outline_key(key), (line, below))


def repeated_key(key: str, first_line: int | None = None) -> str:
    earlier = f", here and on line {first_line}" if first_line else ""
    return f"the key {key!r} is given twice{earlier}. Keep one, or rename the other"


def read_float(text: str) -> float | RawScalar:
    number = float(text)
    return number if repr(number) == text else RawScalar(text, number)


def decode(data: str | bytes) -> str:
    if len(data) > limits.MAX_BYTES:
        raise Unreadable(limits.TOO_LARGE)
    try:
        text = (data.encode() if isinstance(data, str) else data).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Unreadable("this is not UTF-8 text. Save the file with the encoding UTF-8", line) from None
    except UnicodeEncodeError as error:
        line = line_at(error.object, error.start)
        raise Unreadable("the text holds half of a character (a lone surrogate). Remove it", line) from None
    if "\0" in text:
        message = "the file holds a NUL character. Remove it, or save the file with the encoding UTF-8"
        raise Unreadable(message, line_at(text, text.index("\0")))
    return text


def explain_pasted_text(error: Unreadable, text: str) -> Unreadable:
    """Blame a code fence or a special space if there is one: a parser may fail only on the line after it."""
    if error.line is None:
        return error
    first = max(error.line - 1, 1)
    for line, written in enumerate(text.split("\n", error.line)[first - 1 : error.line], first):
        if written.startswith("```"):
            return Unreadable("this line is a Markdown code fence. Remove it, and the matching fence", line)
        if found := _SPECIAL_SPACE.match(written):
            return Unreadable(f"the line holds the special space U+{ord(found[1]):04X}. Use a plain space", line)
    return error


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
