"""An attempt's log: masked, cut into lines, and capped."""

import codecs
import re
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from duly.model.runs.outcome import LogLine
from duly.model.secrets import Secrets

MAX_LINES = 10_000
MAX_LINE = 8192
_MAX_MESSAGE_START = 500
_LAST_UNINDENTED = re.compile(r"(?s:.*\n)?(\S.*)")


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which databases refuse."""
    return (text if text.isascii() else text.encode(errors="replace").decode()).replace("\0", "\ufffd")


def _size(text: str) -> int:
    return 1 + (len(text) if text.isascii() else len(text.encode(errors="replace")))


class _Block(NamedTuple):
    """Lines that are buffered for the end of the log."""

    lines: LogLine
    size: int
    breaks: int


class Output:
    """Caps a log. The first half of the allowance is stored as it comes; of the rest, the end is stored on closing."""

    def __init__(self, store: Callable[[Sequence[LogLine]], None], secrets: Secrets, limit: int) -> None:
        self._store, self._secrets = store, secrets
        self._lock = threading.Lock()
        self._half = limit // 2
        self._width = max(1, min(MAX_LINE, limit // 8))
        self._head_size, self._head_lines = self._half, MAX_LINES // 2
        self._tail: deque[_Block] = deque()
        self._tail_size = self._tail_lines = self._dropped = 0

    def add(self, lines: LogLine) -> None:
        """Add one or more whole lines, which are not yet masked."""
        with self._lock:
            if self._tail:
                self._hold(lines)
                return
            head, texts = [], self._split(lines.text)
            for text in texts:
                self._head_size -= _size(text)
                self._head_lines -= 1
                if self._head_size < 0 or self._head_lines < 0:
                    self._hold(lines._replace(text="\n".join((text, *texts))))
                    break
                head.append(LogLine(lines.level, text, lines.step, lines.item))
            if head:
                self._store(head)

    def close(self) -> None:
        with self._lock:
            held = [block.lines._replace(text=text) for block in self._tail for text in self._split(block.lines.text)]
            first, budget = len(held), self._half
            while (
                first and len(held) - first < MAX_LINES // 2 and (budget := budget - _size(held[first - 1].text)) >= 0
            ):
                first -= 1
            dropped = self._dropped + sum(_size(line.text) for line in held[:first])
            self._tail.clear()
            self._tail_size = self._tail_lines = self._dropped = 0
            if held:
                gap = [LogLine("notice", f"… {dropped:,} bytes of output were dropped here …")] if dropped else []
                self._store(gap + held[first:])

    def _hold(self, lines: LogLine) -> None:
        """Keep a block for the tail, unsplit and unmasked: nearly all of a flood is dropped without being read."""
        block = _Block(lines, _size(lines.text), lines.text.count("\n") + 1)
        self._tail.append(block)
        self._tail_size += block.size
        self._tail_lines += block.breaks
        while len(self._tail) > 1 and (
            self._tail_size - self._tail[0].size >= self._half
            or self._tail_lines - self._tail[0].breaks >= MAX_LINES // 2
        ):
            oldest = self._tail.popleft()
            self._tail_size -= oldest.size
            self._tail_lines -= oldest.breaks
            self._dropped += oldest.size

    def _split(self, text: str) -> Iterator[str]:
        for line in storable(self._secrets.mask(text)).split("\n"):
            line = line.removesuffix("\r")
            for start in range(0, len(line) or 1, self._width):
                yield line[start : start + self._width]


class LineBuffer:
    """Turns the reads from one pipe into whole lines, so that no secret is cut in two before it is masked."""

    def __init__(self, emit: Callable[[str], None], secrets: Secrets) -> None:
        self._emit, self._secrets = emit, secrets
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self._last_line = self._last_unindented = ""

    @property
    def last_line(self) -> str:
        """The last line. An indented one continues a message, so it comes with the line that began that message."""
        continues = self._last_line[:1].isspace() and 0 < len(self._last_unindented) <= _MAX_MESSAGE_START
        return f"{self._last_unindented}\n{self._last_line}" if continues else self._last_line

    def feed(self, data: bytes | str) -> None:
        text = self._unfinished + (data if isinstance(data, str) else self._decoder.decode(data))
        lines, found, self._unfinished = text.rpartition("\n")
        if found:
            self._emit_lines(lines)
        if len(self._unfinished) > MAX_LINE + (reach := self._secrets.reach):
            masked = self._secrets.mask(self._unfinished)
            self._unfinished = masked[-reach:]
            if len(masked) > reach:
                self._emit_lines(masked[:-reach])

    def close(self) -> None:
        if text := self._unfinished + self._decoder.decode(b"", final=True):
            self._unfinished = ""
            self._emit_lines(text)

    def _emit_lines(self, lines: str) -> None:
        self._last_line = lines.rstrip().rpartition("\n")[2] or self._last_line
        if found := _LAST_UNINDENTED.match(lines):
            self._last_unindented = found[1]
        self._emit(lines)
