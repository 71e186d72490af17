"""Runs a job's coroutine on the program's event loop, under `isolation: loop`."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

_POLL_EVERY = 0.05


def run_on_loop(loop: asyncio.AbstractEventLoop, awaitable: Awaitable[Any], should_stop: Callable[[], Any]) -> Any:
    """Block until the awaitable is done, and cancel it once `should_stop` returns true.

    It sees this thread's context variables. After a cancel this still waits for its `finally` blocks.
    """
    result: Future[Any] = Future()
    ended = threading.Event()
    tasks: list[asyncio.Task[None]] = []

    async def guarded() -> None:
        try:
            result.set_result(await awaitable)
        except BaseException as error:  # a SystemExit that left the task would end the program's loop
            result.set_exception(error)

    def start() -> None:
        tasks.append(loop.create_task(guarded(), name="duly-job"))
        tasks[0].add_done_callback(lambda _: ended.set())

    loop.call_soon_threadsafe(start)
    is_cancelled = False
    while not ended.wait(_POLL_EVERY):
        if loop.is_closed() and not result.done():
            raise RuntimeError("the program's event loop was closed under this job")
        if loop.is_closed():
            break
        if not is_cancelled and should_stop():
            is_cancelled = True
            with suppress(RuntimeError):  # closed just now
                loop.call_soon_threadsafe(lambda: tasks[0].cancel())
    if not result.done():  # cancelled before its first step
        raise asyncio.CancelledError
    return result.result()
