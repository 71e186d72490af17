"""Parses JSON with the standard library, and adds what that lacks: line numbers and duplicate keys."""

import json
import re
from typing import Any

from duly.formats import limits
from duly.formats.document import Document, Outline, Unreadable, read_float, record_key, repeated_key
from duly.model.bundle import KeyPath

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s\[\]{},:"]+')


def parse_json(text: str) -> Document:
    if sum(map(text.count, ",:[")) > limits.MAX_VALUES:
        raise Unreadable(limits.TOO_MANY_VALUES)
    repeats = False

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal repeats
        result = dict(pairs)
        repeats = repeats or len(result) < len(pairs)
        return result

    try:
        data = json.loads(text, object_pairs_hook=mapping, parse_float=read_float) if text.strip() else None
    except json.JSONDecodeError as error:
        raise _explain(error) from None
    except RecursionError:
        raise Unreadable(limits.TOO_DEEP) from None
    except ValueError:
        raise Unreadable("a number has thousands of digits. Put it in quotes") from None
    return Document(data, lambda: _scan(text)[0], _scan(text)[1] if repeats else [])


def _explain(error: json.JSONDecodeError) -> Unreadable:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 2]
    if "trailing comma" in error.msg:
        return Unreadable("JSON allows no comma after the last item. Remove it", error.lineno)
    if before.endswith(",") and rest.startswith(("}", "]")):
        return Unreadable("JSON allows no comma after the last item. Remove it", before.count("\n") + 1)
    if "control character" in error.msg:
        cause = "text cannot hold a line break or a tab as such. Close the quote, or write \\n or \\t"
    elif "escape" in error.msg:
        cause = "a backslash starts an escape. Write it twice"
    elif rest.startswith(("//", "/*", "#")):
        cause = "JSON has no comments. Remove this one, or use YAML"
    elif rest.startswith(("'", "“", "”", "„", "‘")):
        cause = 'JSON needs plain double quotes (") around text'
    elif not rest:
        cause = "the file ends before its brackets are closed"
    else:
        what = re.sub("( starting)? at$", "", error.msg).replace("Extra data", "More text follows its end")
        cause = f"this is not valid JSON: {what[0].lower()}{what[1:]} at column {error.colno}"
    return Unreadable(cause, error.lineno)


def _scan(text: str) -> tuple[Outline, list[tuple[KeyPath, int, str]]]:
    """Return the outline and the duplicate keys of valid JSON."""
    top: list[tuple[int, Any]] = []
    stack: list[Any] = [top]
    path: list[str | int] = []
    seen: list[dict[str, int]] = [{}]
    repeats = []
    key, key_line, line = None, 0, 1
    for match in _TOKEN.finditer(text):
        token, within = match[0], stack[-1]
        if token == "\n":
            line += 1
        elif token in "]}":
            del stack[-1], path[-1], seen[-1]
        elif isinstance(within, dict) and key is None:
            key, key_line = json.loads(token), line
            if key in seen[-1]:
                repeats.append((tuple(path[1:]), line, repeated_key(key, seen[-1][key])))
            seen[-1][key] = line
        else:
            below: Outline = {} if token == "{" else [] if token == "[" else None
            if key is None:
                within.append((line, below))
            else:
                record_key(within, key, key_line, below)
            if below is not None:
                path.append(len(within) - 1 if key is None else key)
                stack.append(below)
                seen.append({})
            key = None
    return top[0][1] if top else None, repeats
