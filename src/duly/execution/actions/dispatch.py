"""Calls data actions inside a warm child. Each is imported on first use, since some bring heavy packages."""

import sys
from importlib import import_module
from typing import Any

from pydantic import ValidationError

from duly.errors import BadValue, DulyError
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.python.call import Failure
from duly.execution.context import Context
from duly.model.actions.base import RESOLVED
from duly.model.actions.plugins import PluginCall
from duly.model.actions.spec import DATA_ACTIONS


def handle(kind: str, arguments: Any, ctx: Context) -> Any:
    """Serve one request of the worker. An expected error is returned as a Failure, and so shows no traceback."""
    try:
        if kind == "items":
            from duly.execution.actions.sql.run import query_items

            connection, query = arguments
            return query_items(connection, query, ctx)
        if kind == "finish":
            finish_transactions(arguments)
            return None
        operation, action, options = arguments
        return call(operation, action, options, ctx)
    except ActionFailed as error:
        return Failure(error.reason, str(error), retry_after=error.retry_after)
    except DulyError as error:
        return Failure("exception", str(error))


def call(operation: str, kind: str, options: dict[str, Any], ctx: Context) -> Any:
    """Call an action's `run`, `preview`, `undo` or `commit`, and return JSON. A missing function does nothing."""
    try:
        spec = DATA_ACTIONS[kind].model_validate(options, context=RESOLVED)
        plugin = spec.load() if isinstance(spec, PluginCall) else None
    except ValidationError as error:
        # Not the error's own text, which quotes the values: their secrets are resolved by now.
        errors = "; ".join(": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
        raise ActionFailed(f"the options of the {kind} action are not valid: {errors}") from None
    except BadValue as error:
        raise ActionFailed(str(error), "could_not_start") from None
    if plugin is not None:
        return getattr(plugin, operation)(ctx)
    function = getattr(import_module(spec.module), operation, None)
    return function(spec, ctx) if function else None


def finish_transactions(commit: bool) -> None:
    """Commit or roll back the transactions that the actions of an atomic run have held open."""
    if connections := sys.modules.get("duly.execution.actions.sql.connections"):
        connections.finish_transactions(commit)
