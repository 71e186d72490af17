"""Passes secrets to shell text through variables, quoted to suit their place, so that no value is read as code."""

import re
from collections.abc import Callable

from duly.errors import BadValue
from duly.model.secrets import REFERENCE

_HERE_DOCUMENT = re.compile(r"<<-?[ \t]*(\\?)(['\"]?)([\w.-]+)\2")
_QUOTED = {"'": "'\"${{{}}}\"'", '"': "${{{}}}", "<": "${{{}}}"}
_OPENERS = {"'": "'", '"': '"', "(": ")", "`": "`"}


def secrets_as_variables(text: str, resolve: Callable[[str], str]) -> tuple[str, dict[str, str]]:
    """Return the text with a variable for each reference to a secret, and the values of those variables."""
    variables: dict[str, str] = {}
    contexts = quoting_contexts(text) if "${" in text else ""

    def substitute(found: re.Match[str]) -> str:
        context = contexts[found.start()]
        if not found[1]:
            return "${"
        if context in "#\\":
            return found[0]
        if context == "!":
            raise BadValue(f"{found[0]} is in a quoted here-document. Remove the quotes from its delimiter")
        name = f"DULY_SECRET_{len(variables) + 1}"
        variables[name] = resolve(found[0])
        return _QUOTED.get(context, '"${{{}}}"').format(name)

    return (REFERENCE.sub(substitute, text) if contexts else text), variables


def quoting_contexts(text: str) -> str:
    """Return a string that gives, for each character, the shell context that it is in.

    That is a quote, `#` for a comment, a backslash if it is escaped, `<` for a here-document and `!` for a quoted one.
    """
    contexts: list[str] = []
    closers = [" "]
    documents: list[re.Match[str]] = []
    while (at := len(contexts)) < len(text):
        character, closer = text[at], closers[-1]
        contexts.append(closer)
        if closer == "'":
            if character == "'":
                closers.pop()
        elif character == "\\":
            contexts.append("\\")
        elif character == closer != " ":
            closers.pop()
        elif closer == '"':
            if character == "`" or (character == "(" and text[at - 1] == "$"):
                closers.append(_OPENERS[character])
        elif character in _OPENERS:
            closers.append(_OPENERS[character])
        elif character == "#" and text[at - 1 : at] in " \t\n;&|(":
            end = text.find("\n", at)
            contexts.extend("#" * ((len(text) if end < 0 else end) - at - 1))
        elif text[at - 1 : at] != "<" and (found := _HERE_DOCUMENT.match(text, at)):
            documents.append(found)
        elif character == "\n":
            for found in documents:
                last = re.compile(rf"^\t*{re.escape(found[3])}$", re.MULTILINE).search(text, len(contexts))
                if last:  # otherwise it was a shift, as in $((1 << 2))
                    contexts.extend(("!" if found[1] or found[2] else "<") * (last.end() - len(contexts)))
            documents.clear()
    return "".join(contexts)
