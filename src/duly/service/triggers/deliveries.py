"""Reading a webhook's request: its signature, its id and its body, as GitHub, GitLab and plain clients send them."""

import base64
import binascii
import hmac
import json
import math
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from duly.errors import BadValue
from duly.execution.output import storable
from duly.formats.limits import MAX_DEPTH
from duly.timing.instants import MINUTE, SECOND, Micros

_ID_HEADERS = ("x-github-delivery", "webhook-id", "idempotency-key", "x-gitlab-event-uuid")
_MAX_HEADER = 255
_MAX_FIELDS = 10_000
_OLDEST_SIGNATURE = 5 * MINUTE


class Delivery(NamedTuple):
    """A request. The headers' names are in lower case, and their values are bytes read as Latin-1."""

    headers: Mapping[str, str]
    body: bytes

    def knows(self, secret: str, now: Micros) -> bool:
        """Return whether the request holds the secret, or is signed with it."""
        pairs = self._proofs(secret.encode(errors="surrogateescape"), now)
        return any(hmac.compare_digest(sent.strip().encode("latin-1"), expected) for sent, expected in pairs)

    def _proofs(self, secret: bytes, now: Micros) -> Iterator[tuple[str, bytes]]:
        """Yield each credential that was sent, with what it must be."""
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            yield token, secret
        if token := self.headers.get("x-gitlab-token", ""):
            yield token, secret
        if signature := self.headers.get("x-hub-signature-256"):
            yield signature.lower(), b"sha256=" + hmac.digest(secret, self.body, "sha256").hex().encode()
        if (signatures := self.headers.get("webhook-signature")) and (expected := self._standard(secret, now)):
            yield from ((each, expected) for each in signatures.split())

    def _standard(self, secret: bytes, now: Micros) -> bytes | None:
        """Return the signature by the Standard Webhooks specification, which GitLab's signing tokens follow."""
        sent_at = self.headers.get("webhook-timestamp", "")
        if not (sent_at.isdecimal() and len(sent_at) < 20) or abs(int(sent_at) * SECOND - now) > _OLDEST_SIGNATURE:
            return None
        encoded = secret.removeprefix(b"whsec_").rstrip(b"=")
        try:
            key = base64.b64decode(encoded + b"=" * (-len(encoded) % 4), validate=True)
        except binascii.Error:
            return None
        signed = f"{self.headers.get('webhook-id', '')}.{sent_at}.".encode("latin-1") + self.body
        return b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256")) if key else None

    @property
    def event(self) -> str | None:
        return self._header("x-github-event") or self._header("x-gitlab-event")

    @property
    def is_ping(self) -> bool:
        """Whether it is GitHub's test of a new webhook."""
        return self._header("x-github-event") == "ping"

    @property
    def id(self) -> str | None:
        return next(filter(None, map(self._header, _ID_HEADERS)), None)

    @property
    def identity(self) -> str | None:
        """What a repeat of this delivery shares with it, and no other delivery does."""
        name = next((name for name in _ID_HEADERS if self._header(name)), None)
        if name == "x-gitlab-event-uuid":  # the events that one webhook triggers all have the same
            return f"{self.headers[name]} {sha256(self.body).hexdigest()}"
        return name and self.headers[name]

    @property
    def fingerprint(self) -> str | None:
        """The body's hash, if the sender chooses its own key. A service that resends may write the body differently."""
        is_own_key = self.id == self._header("idempotency-key") and not self.event
        return sha256(self.body).hexdigest() if self.id and is_own_key else None

    def data(self) -> Any:
        """Return the body as a JSON value: parsed JSON, the fields of a form, or else text."""
        kind = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            text = self.body.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise BadValue("The body is not UTF-8 text. Send JSON, a form or text, uncompressed.") from None
        if not text:
            return None
        # curl calls whatever it sends a form, unless it is told otherwise.
        if kind.endswith(("/json", "+json")) or (kind != "text/plain" and text.lstrip().startswith("{")):
            return _json(text)
        if kind != "application/x-www-form-urlencoded":
            return text
        try:
            pairs = parse_qsl(text, keep_blank_values=True, errors="strict", max_num_fields=_MAX_FIELDS)
        except ValueError:
            raise BadValue(f"A form has up to {_MAX_FIELDS:,} fields, all in UTF-8. Send JSON instead.") from None
        if len(pairs) == 1 and pairs[0][0] == "payload" and pairs[0][1].lstrip().startswith("{"):
            return _json(pairs[0][1])
        fields: dict[str, list[str]] = {}
        for name, value in pairs:
            fields.setdefault(name, []).append(value)
        return {name: values if values[1:] else values[0] for name, values in fields.items()}

    def _header(self, name: str) -> str | None:
        return storable(self.headers.get(name, "").strip()[:_MAX_HEADER]) or None


def _json(text: str) -> Any:
    too_deep = BadValue(f"The body is nested deeper than {MAX_DEPTH} levels. Flatten it.")
    try:
        value = json.loads(text, parse_int=_integer, parse_float=_finite, parse_constant=_finite)
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise BadValue("The body holds half of a surrogate pair, which is not text. Send whole characters.") from None
    except BadValue:
        raise
    except ValueError as error:
        raise BadValue(f"The body is not JSON: {error}. Correct it, or send it as text/plain.") from None
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(MAX_DEPTH):
        nested = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [inner for members in nested for inner in members]
    if any(isinstance(each, dict | list) for each in level):
        raise too_deep
    return value


def _integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise BadValue(
            f"The body has a number of {len(text):,} digits, which is too long. Send it as a string."
        ) from None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:40]} is not a finite number")
    return number
