"""Rewords the YAML parser's errors as what the writer most likely did, and how to fix it."""

import re
from collections.abc import Iterable

import yaml

from duly.formats import limits
from duly.formats.document import Unreadable
from duly.timing.text import did_you_mean, shown

_QUOTE = "Put the whole value in quotes"
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")


def unknown_alias(name: str, anchors: Iterable[str]) -> str:
    if name[0] in "-0123456789":
        return f"YAML reads a leading '*' as an alias. Put the value in quotes: \"*{name}\""
    advice = did_you_mean(name, anchors) or " If it is text, put it in quotes"
    return f"'*{name}' is an alias, and no anchor '&{name}' is complete above it.{advice}"


def explain_syntax(error: yaml.YAMLError, text: str) -> Unreadable:
    if isinstance(error, yaml.reader.ReaderError):
        line = text.encode().count(b"\n", 0, error.position) + 1
        return Unreadable(f"YAML cannot hold the control character U+{error.character:04X}. Remove it", line)
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return Unreadable(f"this is not valid YAML: {error}")
    mark, problem, context = error.problem_mark, error.problem or "", error.context or ""
    opened = error.context_mark or mark
    if "nesting depth" in problem:
        return Unreadable(limits.TOO_DEEP, mark.line + 1)
    if "quoted scalar" in context and "escape" not in problem and "hex" not in problem:
        return Unreadable("the quote that opens on this line is never closed. Close it", opened.line + 1)
    if "simple key" in context:
        message = "this line is not of the form 'key: value'. Add the colon and a space, or indent the line further"
        return Unreadable(message, opened.line + 1)
    if "alias" in context or "anchor" in context:
        mark = opened
    lines = _LINE_BREAK.split(text, mark.line + 1)
    written = lines[min(mark.line, len(lines) - 1)]
    before, rest = written[: mark.column], written[mark.column :]
    if "flow" in context and not before.endswith("$") and (opened.line < mark.line or not rest):
        message = "the bracket that opens on this line is not closed, or a comma is missing after it"
        return Unreadable(message, opened.line + 1)
    cause = _cause(problem, context, before, rest) or f"this is not valid YAML: {problem}"
    return Unreadable(cause, min(mark.line + 1, len(lines)))


def _cause(problem: str, context: str, before: str, rest: str) -> str | None:
    indent = re.split(r"\S", before + rest, maxsplit=1)[0]
    if "\t" in indent or rest.startswith("\t") or "tab character" in problem:
        return "YAML does not allow a tab here. Use spaces"
    if "quoted scalar" in context:
        return "a backslash starts an escape within double quotes. Use single quotes, or write it twice"
    if "alias" in context or "cannot start any token" in problem:
        value = re.split(r" #|[}\]]|, ", rest, maxsplit=1)[0].strip()
        return f"YAML does not allow a bare value to start with {rest[:1]!r}. Put it in quotes: {shown(value)}"
    if "anchor" in context or "block scalar" in context or "tag" in context + problem:
        return f"YAML gives a leading '&', '!', '>', '|' or '[' a meaning of its own. {_QUOTE}"
    if "flow" in context:
        return f"a comma is missing, or a value within brackets holds one of , {{ }} [ ] : ? itself. {_QUOTE}"
    if "mapping values" in problem:
        if ": " in before:
            return f"the value holds a colon and a space, which YAML reads as another key. {_QUOTE}"
        return "this key is indented further than the one above, or the line above lacks its colon. Line them up"
    if "did not find expected" in problem or "not allowed in this context" in problem:
        if before.strip():
            return f"YAML does not expect {shown(rest.strip())} after the text before it. {_QUOTE}"
        return "the indentation of this line matches none above it. Line it up with the keys that it belongs with"
    return None
