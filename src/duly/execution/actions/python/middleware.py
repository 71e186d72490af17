"""Calls a function through a program's middleware. Any of them may be plain or async. Standard library only."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from duly.execution.context import Context


def is_async(function: Callable[..., Any]) -> bool:
    """Return whether calling this gives a coroutine. A plain decorator may stand before an async function."""
    inner = inspect.unwrap(function, stop=inspect.iscoroutinefunction)
    return inspect.iscoroutinefunction(inner) or inspect.iscoroutinefunction(type(inner).__call__)


def call_through(
    middleware: Sequence[Callable[..., Any]],
    ctx: Context,
    function: partial[Any],
    run_async: Callable[[Awaitable[Any]], Any],
) -> Any:
    """Return the function's result, as the middleware passes it on. `run_async` blocks until an awaitable is done.

    Plain middleware gets a `call` that blocks, and async middleware one that it awaits.
    """
    was_called = False

    def enter(depth: int) -> Any:
        nonlocal was_called
        if depth == len(middleware):
            was_called = True
            return function()
        layer = middleware[depth]
        return layer(ctx, partial(awaiting if is_async(layer) else blocking, depth + 1))

    def blocking(depth: int) -> Any:
        value = enter(depth)
        return run_async(value) if inspect.isawaitable(value) else value

    async def awaiting(depth: int) -> Any:
        import asyncio

        if is_async(middleware[depth] if depth < len(middleware) else function.func):
            value = enter(depth)
            return await value if inspect.isawaitable(value) else value
        return await asyncio.to_thread(blocking, depth)

    value = blocking(0)
    if not was_called:
        ctx.log.warning("The function was not called: a middleware returned without using `call`")
    return value
