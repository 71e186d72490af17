"""Resolves `${env:NAME}` and `${file:PATH}` where they are used, and masks their values in output."""

import json
import os
import re
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from duly.errors import BadValue

MASK = "***"
MIN_MASKED_LENGTH = 4
MAX_FILE_SIZE = 1024 * 1024
# The look-ahead leaves the shell its own `${file:-default}` and `${file:0:3}`.
REFERENCE = re.compile(r"\$\$\{|\$\{(env|file):(?![-=?+]|[ \d:-]*\})([^{}\n]+)\}")

_URL_PASSWORD = re.compile(r"(://[^\s:/]{0,256}:)([^\s/]{1,512})@")
_QUERY_PASSWORD = re.compile(r"([?&;](?:password|passwd|pass|pwd)=)([^\s&;]+)", re.IGNORECASE)
_MAX_URL_LOGIN = 1024
# A whole URL, unlike one in running text, can be read as SQLAlchemy reads it: with a slash in the password.
_URL_IN_TEXT = re.compile(r"\b[\w+.-]{1,40}://\S+")
_WHOLE_URL_PASSWORD = re.compile(
    r"^([\w+.-]+://(?:\$\{[^{}]*\}|(?!\$\{)[^:/])*:)"
    r"(?!\d+(?:/[^?@]*)?\?\w+=)"  # not a port that an address follows in the query
    r"([^?]+|[^@]+)@"
)


class Verbatim(str):
    """Text from someone who may not read secrets. References in it stay as they are."""

    __slots__ = ()


def verbatim(value: Any) -> Any:
    """Mark all text in a JSON value so that references in it are not resolved."""
    return map_text(value, Verbatim)


def map_text(value: Any, change: Callable[[str], Any], *, keys: bool = False) -> Any:
    """Copy a JSON value with `change` applied to each string."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return {change(key) if keys else key: map_text(inner, change, keys=keys) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [map_text(inner, change, keys=keys) for inner in value]
    return value


def hide_password(url_text: str) -> str:
    """Mask the password of an unresolved URL. One that is only a reference gives nothing away, and stays."""

    def hide(found: re.Match[str]) -> str:
        return found[0] if REFERENCE.fullmatch(found[2]) else found[1] + MASK + found.string[found.end(2) : found.end()]

    return _QUERY_PASSWORD.sub(hide, _WHOLE_URL_PASSWORD.sub(hide, url_text))


class Secrets:
    """Resolves references, and remembers the values so that it can mask them. Safe in any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen: set[str] = set()
        self._variants: list[str] = []

    def resolve(self, text: str, folder: str | None = None) -> str:
        """Replace references with their values. `folder` is the base of relative files."""
        if isinstance(text, Verbatim) or "${" not in text:
            return str(text)
        return REFERENCE.sub(lambda found: self._look_up(found, folder) if found[1] else "${", text)

    def remember(self, value: str) -> None:
        with self._lock:
            if value not in self._seen:
                self._seen.add(value)
                # The longest goes first, or a secret that holds another would be left half shown.
                self._variants = sorted({*self._variants, *_variants_of(value)}, key=len, reverse=True)

    def remember_password(self, url: str) -> None:
        for password in _passwords_in(url):
            self.remember(password)

    def mask(self, text: str) -> str:
        for variant in self._variants:
            text = text.replace(variant, MASK)
        return _URL_PASSWORD.sub(rf"\1{MASK}@", text) if "://" in text else text

    @property
    def reach(self) -> int:
        """How many characters at the end of an unfinished text may be the beginning of a secret."""
        return max(_MAX_URL_LOGIN, len(self._variants[0]) if self._variants else 0)

    def _look_up(self, found: re.Match[str], folder: str | None) -> str:
        name = found[2].strip()
        if found[1] == "file":
            value = _read(Path(folder or "", os.path.expanduser(name)), found[0])  # noqa: PTH111
        elif name in os.environ:
            value = os.environ[name]
        else:
            raise BadValue(f"{found[0]} cannot be resolved: {name} is not set. Set it where Duly runs")
        self.remember(value)
        return value


def _read(path: Path, reference: str) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise BadValue(f"{reference} cannot be resolved: {path}: {error.strerror}") from None
    except ValueError:
        raise BadValue(f"{reference} cannot be resolved: {path} is not UTF-8 text") from None
    if len(text) > MAX_FILE_SIZE:
        raise BadValue(f"{reference} cannot be resolved: {path} is larger than 1 MiB")
    return text.rstrip("\n")


def _passwords_in(url: str) -> list[str]:
    written = [found[2] for pattern in (_WHOLE_URL_PASSWORD, _QUERY_PASSWORD) if (found := pattern.search(url))]
    return [*written, *map(unquote, written)]


def _variants_of(value: str) -> set[str]:
    """Return how a value may be spelt in output. Output is masked by the line, so each line counts too."""
    if len(value) < MIN_MASKED_LENGTH:
        return set()
    variants = {line.strip() for line in value.splitlines()}
    for text in (value, *_passwords_in(value)):
        raw = text.encode(errors="surrogateescape")
        variants |= {text, quote(raw), quote(raw, safe=""), quote_plus(raw), repr(text)[1:-1], json.dumps(text)[1:-1]}
    return {variant for variant in variants if len(variant.strip()) >= MIN_MASKED_LENGTH}


def hide_passwords(text: str) -> str:
    """Hide the passwords of the URLs in any text, such as a command or a diff."""
    return _URL_IN_TEXT.sub(lambda found: hide_password(found[0]), text) if "://" in text else text
