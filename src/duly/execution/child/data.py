"""The data actions, as a warm child reaches them."""

from typing import Any

from duly.errors import DulyError
from duly.execution.actions import registry
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.python.call import Failure
from duly.execution.context import Context


def call_data(kind: str, details: Any, ctx: Context) -> Any:
    """A failure that explains itself is returned, and shows no traceback."""
    try:
        if kind == "items":
            return registry.query_items(details[0], details[1], ctx)
        if kind == "finish":
            registry.finish_transactions(details)
            return None
        return registry.call(details[0], details[1], details[2], ctx)
    except ActionFailed as error:
        return Failure(error.reason, str(error), retry_after=error.retry_after)
    except DulyError as error:
        return Failure("exception", str(error))
