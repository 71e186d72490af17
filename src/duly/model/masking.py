"""The spellings in which a secret may show in output, and the parts of a URL that are secret."""

import json
import re
from base64 import b64encode
from urllib.parse import quote, quote_plus, unquote, unquote_to_bytes

MIN_MASKED_LENGTH = 4
QUERY_PASSWORD = re.compile(
    r"([?&;](?:(?:ssl)?password|passwd|pass|pwd|oauth_client_secret)=)([^\s&;]+)", re.IGNORECASE
)
# A whole URL, unlike one in running text, can be read as SQLAlchemy reads it: with a slash in the password.
WHOLE_URL_PASSWORD = re.compile(
    r"^([\w+.-]+://(?!\[[\w:.%]+\][:,/?])(?:\$\{[^{}]*\}|(?!\$\{)[^:/])*:)"
    r"(?!\d+(?:[,/][^?@]*)?\?\w+=)"  # not a port that an address follows in the query
    r"([^?]+|[^@]+)@"
)
MAX_URL = 8192

_HTTP_URL = re.compile(r"(https?://)(?:[^/?#]*@)?([^/?#]*)([^?#]*)\??([^#]*)", re.IGNORECASE)
_TOKEN = re.compile(r"(?=.*\d)(?=.*[^\W\d]).{6,}|(?=(?:.*?[A-Z]){3}).{8,}|.{16,}")
_MIN_PATH = 8  # shorter ones, such as /data, are too likely to stand in other output
# What httpx leaves unescaped differs between a URL's login, path and query.
_SAFE_CHARACTERS = ("", "/", "!$%&'()*+,;=:@[]/\\^|", "!$%&'()*+,;=:@[]/\\^|?`{}")


def passwords_in(url: str) -> list[str]:
    written = [found[2] for pattern in (WHOLE_URL_PASSWORD, QUERY_PASSWORD) if (found := pattern.search(url))]
    return [*written, *map(unquote, written)]


def secret_parts(value: str) -> set[str]:
    """Return the parts of a secret HTTP URL, or of a secret piece of one, that clients and servers quote alone."""
    value = value.strip()[:MAX_URL]
    parts = {piece for piece in re.split(r"[/?#&=;@]", value) if _TOKEN.fullmatch(piece)}
    if url := _HTTP_URL.match(value):
        scheme, host, path, query = url.groups()
        host = host.lower().removesuffix(":443" if scheme.lower() == "https://" else ":80")
        # A host's name alone stays, so that an error can say who refused.
        parts -= {url[2]}
        parts |= {label.lower() for label in url[2].split(".")[:-2] if _TOKEN.fullmatch(label)}
        parts.add(scheme.lower() + host + path)
    else:
        path, _, query = value.partition("#")[0].partition("?")
        parts.add(path)
        path = path[max(path.find("/"), 0) :]  # it may begin with a host
    parts |= {part for part in (path, query) if len(part) >= _MIN_PATH}
    return parts | {unquote(part) for part in parts}


def basic_credentials(login: str) -> str:
    """Return a URL's `user:password` as it is sent in the header Authorization."""
    return b64encode(unquote_to_bytes(login.encode(errors="surrogateescape") + b":" * (":" not in login))).decode()


def spellings(value: str) -> set[str]:
    """Return how a value may be spelt in output. Output is masked by the line, so each line counts too."""
    if len(value) < MIN_MASKED_LENGTH:
        return set()
    found = set()
    for text in (value, *passwords_in(value)):
        raw = text.encode(errors="surrogateescape")
        # Bytes that are not UTF-8 come back from a pipe, a `print` and a log line in three different ways.
        printed = {text, raw.decode(errors="replace")}
        printed |= {text.encode(errors=errors).decode() for errors in ("backslashreplace", "replace")}
        found |= printed | {line.strip() for each in printed for line in each.splitlines()}
        found |= {quote(raw, safe) for safe in _SAFE_CHARACTERS}
        found |= {quote_plus(raw), repr(text)[1:-1], repr(raw)[2:-1], json.dumps(text)[1:-1]}
        found.add(json.dumps(text)[1:-1].replace("/", "\\/"))
    return {spelling for spelling in found if len(spelling.strip()) >= MIN_MASKED_LENGTH}
