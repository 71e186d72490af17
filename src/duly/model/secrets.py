"""Resolves `${env:NAME}` and `${file:PATH}` where they are used, and masks their values in output."""

import os
import re
import stat
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from duly.errors import BadValue
from duly.model.masking import (
    QUERY_PASSWORD,
    WHOLE_URL_PASSWORD,
    basic_credentials,
    passwords_in,
    secret_parts,
    spellings,
)

MASK = "***"
MAX_FILE_SIZE = 1024 * 1024
# The look-ahead leaves the shell its own `${file:-default}` and `${file:0:3}`.
REFERENCE = re.compile(r"\$\$\{|\$\{(env|file):(?![-=?+]|[ \d:-]*\})([^{}\n]+)\}")

URL_ENCODE = "|urlencode"
"""Ends a reference whose value is to be percent-encoded, as in `${env:PASSWORD|urlencode}`."""

_URL_PASSWORD = re.compile(r"(://[^\s:/]{0,256}:)([^\s/]{1,512})@")
_MAX_URL_LOGIN = 1024
_URL_IN_TEXT = re.compile(r"\b[\w+.-]{1,40}://\S+")
_URL_LOGIN = re.compile(r"\s*[\w+.-]+://([^/?#]*)@")
_PERCENT_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_BREAKS_A_LOGIN = re.compile(r"[^\w.~!$&'()*+,;=:%-]|%(?![0-9a-fA-F]{2})", re.ASCII)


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


def escape_references(value: Any) -> Any:
    """Copy a JSON value so that, in a definition, its text stands for itself."""
    return map_text(value, lambda text: text.replace("${", "$${"))


def hide_password(url_text: str) -> str:
    """Mask the password of an unresolved URL. One that is only a reference reveals nothing, and stays."""

    def hide(found: re.Match[str]) -> str:
        return found[0] if REFERENCE.fullmatch(found[2]) else found[1] + MASK + found.string[found.end(2) : found.end()]

    return QUERY_PASSWORD.sub(hide, WHOLE_URL_PASSWORD.sub(hide, url_text))


class SecretSource:
    """Where references get their values: this process's variables and files."""

    def variable(self, name: str) -> str | None:
        return os.environ.get(name)

    def file(self, name: str, folder: str | None) -> str:
        return read_secret_file(str(Path(folder or "", os.path.expanduser(name))))  # noqa: PTH111


class Secrets:
    """Resolves references, and remembers the values so that it can mask them. Safe in any thread."""

    def __init__(self, source: SecretSource | None = None) -> None:
        self._source = source or SecretSource()
        self._lock = threading.Lock()
        self._seen: set[str] = set()
        self._variants: list[str] = []
        self.login_hint = ""
        """What to add to the message of a failed login, if a password may have been encoded in the wrong way."""

    def resolve(self, text: str, folder: str | None = None) -> str:
        """Replace references with their values. `folder` is the base of relative files."""
        if isinstance(text, Verbatim) or "${" not in text:
            return str(text)
        return REFERENCE.sub(lambda found: self._look_up(found, folder, self._source) if found[1] else "${", text)

    def resolve_url(self, text: str, folder: str | None = None, source: SecretSource | None = None) -> str:
        """Resolve a text that may be a URL. In its user and password, what a URL cannot hold there is encoded."""
        if isinstance(text, Verbatim) or "${" not in text:
            return str(text)
        outline = REFERENCE.sub(lambda found: "x" * len(found[0]), text)
        in_query = [range(*found.span(2)) for found in QUERY_PASSWORD.finditer(outline)]
        login = range(*found.span(1)) if (found := _URL_LOGIN.match(outline)) else range(0)
        values = []

        def substitute(found: re.Match[str]) -> str:
            if not found[1]:
                return "${"
            values.append(value := self._look_up(found, folder, source or self._source))
            if found.start() in login:
                self._note_ambiguity(found, value, _PERCENT_ESCAPE.search(value) is not None)
                value = _BREAKS_A_LOGIN.sub(lambda character: _encoded(character[0]), value)
                if ":" in outline[login.start : found.start()]:  # otherwise it may hold both user and password
                    value = value.replace(":", "%3A")
                self.remember(value)
            elif any(found.start() in each for each in in_query):
                self._note_ambiguity(found, value, _encoded(value) != value)
            return value

        url = REFERENCE.sub(substitute, text)
        if _is_http(url):
            self.remember(*(part for value in values for part in secret_parts(value)))
            if sent := _URL_LOGIN.match(url):
                self.remember(basic_credentials(sent[1]))
        return url

    def remember(self, *values: str) -> None:
        with self._lock:
            if new := set(values) - self._seen:
                self._seen |= new
                # The longest goes first, or a secret that holds another would be left half shown.
                self._variants = sorted(set(self._variants).union(*map(spellings, new)), key=len, reverse=True)

    def remember_password(self, url: str) -> None:
        self.remember(*passwords_in(url))

    def mask(self, text: str) -> str:
        for variant in self._variants:
            text = text.replace(variant, MASK)
        return _URL_PASSWORD.sub(rf"\1{MASK}@", text) if "://" in text else text

    @property
    def has_any(self) -> bool:
        """Whether any secret has been resolved so far."""
        return bool(self._variants)

    @property
    def reach(self) -> int:
        """How many characters at the end of an unfinished text may be the beginning of a secret."""
        return max(_MAX_URL_LOGIN, len(self._variants[0]) if self._variants else 0)

    def _look_up(self, found: re.Match[str], folder: str | None, source: SecretSource) -> str:
        name, encodes = split_filter(found[2])
        try:
            value = source.file(name, folder) if found[1] == "file" else source.variable(name)
        except BadValue as error:
            raise BadValue(f"{found[0]} cannot be resolved: {error}") from None
        if value is None:
            hint = f"The only filter is {URL_ENCODE}" if "|" in name else "Set it where Duly runs"
            raise BadValue(f"{found[0]} cannot be resolved: {name} is not set. {hint}")
        self.remember(value, *(secret_parts(value) if _is_http(value) else ()))
        return _encoded(value) if encodes else value

    def _note_ambiguity(self, found: re.Match[str], value: str, may_be_misread: bool) -> None:
        name, encodes = split_filter(found[2])
        plain = f"${{{found[1]}:{name}"
        if encodes and _PERCENT_ESCAPE.search(unquote(value)):
            self.login_hint = f"If the value of {found[0]} is percent-encoded already, write {plain}}}"
        elif not encodes and may_be_misread:
            self.login_hint = (
                f"{found[0]} is read as percent-encoded. If it holds the plain password, write {plain}{URL_ENCODE}}}"
            )


def split_filter(written: str) -> tuple[str, bool]:
    """Return the name in a reference, and whether its value is to be percent-encoded."""
    name, bar, last = written.rpartition("|")
    return (name.strip(), True) if bar + last.strip() == URL_ENCODE else (written.strip(), False)


def _encoded(value: str) -> str:
    return quote(value, safe="", errors="surrogateescape")


def _is_http(text: str) -> bool:
    return text.lstrip()[:8].lower().startswith(("http://", "https://"))


def read_secret_file(path: str, only_plain: bool = False) -> str:
    """Read a secret, or raise BadValue. With `only_plain` a pipe is refused, as it could make the reader wait."""

    def without_waiting(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NONBLOCK)

    opener = without_waiting if only_plain else None
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape", opener=opener) as file:
            if only_plain and not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise BadValue(f"{path} is not a plain file")
            text = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise BadValue(f"{path}: {error.strerror}") from None
    if "\0" in text:
        raise BadValue(f"{path} holds a NUL byte. If it is UTF-16, save it as UTF-8")
    if len(text) > MAX_FILE_SIZE:
        raise BadValue(f"{path} is larger than 1 MiB")
    return text.rstrip("\n")


def hide_passwords(text: str) -> str:
    """Hide the passwords of the URLs in any text, such as a command or a diff."""
    return _URL_IN_TEXT.sub(lambda found: hide_password(found[0]), text) if "://" in text else text
