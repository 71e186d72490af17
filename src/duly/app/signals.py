"""Receiving the signals that ask a process to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue


class StopRequests(SimpleQueue[int]):
    """The signals that have arrived. A queue, unlike an Event, is safe to touch in a handler."""

    def wait(self, seconds: float) -> bool:
        """Take one, if it comes in that time."""
        try:
            self.get(timeout=seconds)
        except Empty:
            return False
        return True


@contextmanager
def stop_requests() -> Iterator[StopRequests]:
    """Collect SIGTERM and SIGINT for as long as the block lasts."""
    requests = StopRequests()
    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda number, _: requests.put(number)) for number in numbers}
    try:
        yield requests
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)  # None: it was not Python's
