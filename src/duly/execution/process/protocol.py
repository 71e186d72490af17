"""Messages between a worker and a warm child: a length, then plain values."""

import marshal
import os
from typing import Any

CHUNK = 64 * 1024
TO_TEMPLATE = 64
"""The size of each request to a template. It is fixed, so that descriptors stay with their request."""
_FORMAT = 4  # fixed, as the child may be another version of Python


def send(fd: int, message: tuple[Any, ...]) -> None:
    body = marshal.dumps(message, _FORMAT)
    frame = len(body).to_bytes(4) + body
    sent = os.write(fd, frame)
    while sent < len(frame):
        sent += os.write(fd, memoryview(frame)[sent:])


class MessageBuffer:
    """Collects bytes until they make a whole message."""

    def __init__(self) -> None:
        self._bytes = bytearray()

    def feed(self, data: bytes) -> None:
        self._bytes += data

    def take(self) -> tuple[Any, ...] | None:
        """Return the next message, if all of it has come."""
        end = 4 + int.from_bytes(self._bytes[:4])
        if len(self._bytes) < end:
            return None
        message: tuple[Any, ...] = marshal.loads(self._bytes[4:end])
        del self._bytes[:end]
        return message
