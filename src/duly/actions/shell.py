"""Secrets in shell text. Each goes through a variable, quoted to suit its place, so no value is ever read as code."""

import re
from collections.abc import Callable

from duly.errors import BadValue
from duly.model.secrets import REFERENCE

_HERE_DOCUMENT = re.compile(r"<<-?[ \t]*(\\?)(['\"]?)([\w.-]+)\2")
_QUOTED = {"'": "'\"${{{}}}\"'", '"': "${{{}}}", "<": "${{{}}}"}
_OPENERS = {"'": "'", '"': '"', "(": ")", "`": "`"}


def through_variables(text: str, resolve: Callable[[str], str]) -> tuple[str, dict[str, str]]:
    """The text with a variable for each reference, and the values of those variables."""
    variables: dict[str, str] = {}
    places = _places(text) if "${" in text else ""

    def stand_in(found: re.Match[str]) -> str:
        place = places[found.start()]
        if not found[1]:
            return "${"
        if place in "#\\":
            return found[0]
        if place == "!":
            raise BadValue(f"{found[0]} stands in a quoted here-document. Take the quotes off its delimiter")
        name = f"DULY_SECRET_{len(variables) + 1}"
        variables[name] = resolve(found[0])
        return _QUOTED.get(place, '"${{{}}}"').format(name)

    return (REFERENCE.sub(stand_in, text) if places else text), variables


def _places(text: str) -> str:
    """For each character, what it stands in.

    That is a quote, `#` for a comment, a backslash if it is escaped, `<` for a here-document and `!` for a quoted one.
    """
    places: list[str] = []
    closers = [" "]
    documents: list[re.Match[str]] = []
    while (at := len(places)) < len(text):
        character, closer = text[at], closers[-1]
        places.append(closer)
        if closer == "'":
            if character == "'":
                closers.pop()
        elif character == "\\":
            places.append("\\")
        elif character == closer != " ":
            closers.pop()
        elif closer == '"':
            if character == "`" or (character == "(" and text[at - 1] == "$"):
                closers.append(_OPENERS[character])
        elif character in _OPENERS:
            closers.append(_OPENERS[character])
        elif character == "#" and text[at - 1 : at] in " \t\n;&|(":
            places.extend("#" * (_line_end(text, at) - at - 1))
        elif text[at - 1 : at] != "<" and (found := _HERE_DOCUMENT.match(text, at)):
            documents.append(found)
        elif character == "\n":
            for found in documents:
                last = re.compile(rf"^\t*{re.escape(found[3])}$", re.MULTILINE).search(text, len(places))
                if last:  # otherwise it was a shift, as in $((1 << 2))
                    places.extend(("!" if found[1] or found[2] else "<") * (last.end() - len(places)))
            documents.clear()
    return "".join(places)


def _line_end(text: str, at: int) -> int:
    end = text.find("\n", at)
    return len(text) if end < 0 else end
