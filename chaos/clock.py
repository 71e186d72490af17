"""A wall clock that can be stepped for chosen processes. The machine's own is never set."""

import mmap
import os
import time


class Clock:
    """The system clock plus an offset, which is shared through a memory-mapped file of eight bytes."""

    def __init__(self, path: str | os.PathLike[str], *, read_only: bool = False) -> None:
        self.path = os.fspath(path)
        file = os.open(path, os.O_RDONLY if read_only else os.O_CREAT | os.O_RDWR)
        if not read_only:
            os.ftruncate(file, 8)
        access = mmap.ACCESS_READ if read_only else mmap.ACCESS_WRITE
        self._offset = memoryview(mmap.mmap(file, 8, access=access)).cast("q")
        os.close(file)

    @property
    def offset(self) -> int:
        """The offset in microseconds."""
        return self._offset[0]

    def set(self, seconds: float) -> None:
        self._offset[0] = round(seconds * 1e6)

    def step(self, seconds: float) -> None:
        self._offset[0] += round(seconds * 1e6)

    def now(self) -> int:
        return time.clock_gettime_ns(time.CLOCK_REALTIME) // 1000 + self.offset


def install(path: str) -> None:
    """Make `time.time` in this process read that clock."""
    clock = Clock(path, read_only=True)  # with a writable map, no warm child would be a fork
    time.time_ns = lambda: clock.now() * 1000
    time.time = lambda: clock.now() / 1e6
