import threading
import time
from queue import SimpleQueue

from duly.engine.loop import Loop


def started(delay, debounce):
    """Return a loop that is woken during each of its steps, and the times of those."""
    steps = SimpleQueue()

    def step():
        loop.wake()
        steps.put(time.monotonic())
        return delay

    loop = Loop("under-test", step, debounce=debounce)
    loop.start()
    return loop, steps


def test_a_wake_up_soon_after_a_step_is_delayed_but_not_lost():
    loop, steps = started(delay=3600, debounce=0.05)
    first, second = steps.get(timeout=30), steps.get(timeout=30)
    loop.stop()
    assert second - first >= 0.05


def test_the_debounce_does_not_delay_a_step_that_the_loop_asked_for():
    loop, steps = started(delay=0.01, debounce=3600)
    assert steps.get(timeout=30) < steps.get(timeout=30)
    loop.stop()


def test_the_debounce_does_not_delay_a_stop():
    loop, steps = started(delay=3600, debounce=3600)
    steps.get(timeout=30)
    loop.stop()
    assert "duly-under-test" not in [thread.name for thread in threading.enumerate()]
