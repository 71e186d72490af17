"""Splits a URL into what a person types, and joins that again. References to secrets stay as they are written."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

from duly.errors import InvalidDefinition, Problem
from duly.model.secrets import REFERENCE

_URL = re.compile(
    r"(?P<scheme>[\w+]+)://(?:(?P<user>[^:/?#@]*)(?::(?P<password>[^/?#]*))?@)?"
    r"(?P<host>\[[\w:]+\]|[^:/?#@,]*)(?::(?P<port>\w+))?(?:/(?P<path>[^?#]*))?(?:\?(?P<query>[^#]*))?"
)
_ENCODED = ("user", "password")


def split(url: object) -> dict[str, str] | None:
    """Return scheme, user, password, host, port, path and query; or None if the URL has no such form."""
    if not isinstance(url, str):
        return None
    found = _URL.fullmatch(REFERENCE.sub(lambda reference: "x" * len(reference[0]), url))
    if found is None:
        return None
    parts = {name: url[slice(*found.span(name))] for name in _URL.groupindex}
    return {name: unquote(text) if name in _ENCODED else text for name, text in parts.items()}


def join(parts: Mapping[str, object]) -> str:
    text = {name: str(parts.get(name) or "") for name in _URL.groupindex}
    login = encoded(text["user"]) + _after(":", encoded(text["password"]))
    place = text["host"] + _after(":", text["port"]) + _after("/", text["path"]) + _after("?", text["query"])
    return f"{text['scheme']}://{login}{'@' if login else ''}{place}"


def check_address(parts: Mapping[str, object], key: str) -> None:
    """Refuse a host or a port that would turn into another part of the URL. `key` is the path above the fields."""
    rules = {
        "host": (r"\[[\w:]+\]|[\w.%-]*", "give only the machine's name or address"),
        "port": (r"\d*", "give a number"),
    }
    for name, (pattern, advice) in rules.items():
        if not re.fullmatch(pattern, REFERENCE.sub("", str(parts.get(name) or ""))):
            raise InvalidDefinition([Problem(advice, f"{key}.{name}")])


def encoded(text: str, safe: str = "") -> str:
    """Percent-encode all but the references."""
    pieces, start = [], 0
    for reference in REFERENCE.finditer(text):
        pieces += [quote(text[start : reference.start()], safe), reference[0]]
        start = reference.end()
    return "".join([*pieces, quote(text[start:], safe)])


def _after(mark: str, text: str) -> str:
    return mark + text if text else ""
