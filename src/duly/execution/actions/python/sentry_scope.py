"""Gives each call of a function its own Sentry scope, whose events hold no secrets. Standard library only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from duly.execution.actions.python.failure_log import has_sentry

Ask = Callable[..., Any]
"""Makes a request to the worker."""


_NO_SCOPE = nullcontext()


def sentry_scope(ask: Ask) -> AbstractContextManager[None]:
    """Keep the user, tags and breadcrumbs that are set in this block from other runs, which reuse the thread."""
    sdk = sys.modules.get("sentry_sdk")
    if sdk is None or not has_sentry() or not hasattr(sdk, "isolation_scope"):  # it came with version 2
        return _NO_SCOPE
    return _isolated(sdk, ask)


@contextmanager
def _isolated(sdk: Any, ask: Ask) -> Iterator[None]:
    with sdk.isolation_scope() as scope:
        scope.add_event_processor(partial(_without_secrets, ask))
        yield


def _without_secrets(ask: Ask, event: Any, _hint: object) -> Any:
    if not ask("has_secrets"):
        return event
    texts: list[str] = []
    _copy(event, texts.append)
    masked = dict(zip(texts, ask("mask", texts), strict=True))
    return _copy(event, lambda text: masked.get(text, text))


def _copy(value: Any, change: Callable[[str], object]) -> Any:
    """Change each text. Local variables are dropped: a secret may be in them cut short, or encoded."""
    if isinstance(value, dict):
        is_frame = "lineno" in value
        return {key: _copy(inner, change) for key, inner in value.items() if not (is_frame and key == "vars")}
    if isinstance(value, list | tuple):
        return [_copy(inner, change) for inner in value]
    if isinstance(value, str):
        return change(str(value))
    text = repr(value)  # as Sentry would write it later
    return value if (changed := change(text)) == text else changed
