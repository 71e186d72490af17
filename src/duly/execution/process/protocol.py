"""Messages between a worker and a warm child: a length, then plain values."""

import json
import marshal
import os
from typing import Any

CHUNK = 64 * 1024
TO_TEMPLATE = 64
"""The size of each request to a template. It is fixed, so that descriptors stay with their request."""
_FORMAT = 4  # fixed, as the child may be another version of Python
_BYTES = "\0bytes"
_MAX_JSON = 256 * 1024 * 1024


def send(fd: int, message: tuple[Any, ...], as_json: bool = False) -> None:
    """A child of another account sends JSON. It is slower, but `marshal` is not safe against a hostile sender."""
    body = json.dumps(message, default=_bytes_as_json).encode() if as_json else marshal.dumps(message, _FORMAT)
    frame = len(body).to_bytes(4) + body
    sent = os.write(fd, frame)
    while sent < len(frame):
        sent += os.write(fd, memoryview(frame)[sent:])


class MessageBuffer:
    """Collects bytes until they make a whole message."""

    def __init__(self, as_json: bool = False) -> None:
        self._as_json = as_json
        self._bytes = bytearray()

    def feed(self, data: bytes) -> None:
        self._bytes += data

    def take(self) -> tuple[Any, ...] | None:
        """Return the next message, if all of it has come."""
        end = 4 + int.from_bytes(self._bytes[:4])
        if self._as_json and len(self._bytes) >= 4 and end > _MAX_JSON:
            raise ValueError("the message is too long")
        if len(self._bytes) < end:
            return None
        body = self._bytes[4:end]
        del self._bytes[:end]
        return tuple(json.loads(body, object_hook=_json_as_bytes) if self._as_json else marshal.loads(body))


def _bytes_as_json(data: bytes) -> dict[str, str]:
    return {_BYTES: data.decode("latin-1")}


def _json_as_bytes(value: dict[str, Any]) -> Any:
    return str(value[_BYTES]).encode("latin-1") if _BYTES in value else value
