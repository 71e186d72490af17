"""The data actions, as a warm child reaches them."""

from typing import Any

from duly.actions.context import Context
from duly.actions.data import dispatch
from duly.actions.data.errors import ActionFailed
from duly.actions.functions import Failure
from duly.errors import DulyError


def call_data(kind: str, details: Any, ctx: Context) -> Any:
    """A failure that explains itself is returned, and shows no traceback."""
    try:
        if kind == "items":
            return dispatch.query_items(details[0], details[1], ctx)
        if kind == "finish":
            dispatch.finish_transactions(details)
            return None
        return dispatch.call(details[0], details[1], details[2], ctx)
    except ActionFailed as error:
        return Failure(error.reason, str(error), retry_after=error.retry_after)
    except DulyError as error:
        return Failure("exception", str(error))
