"""The way in to every data action. Each is imported on first use, since some bring heavy packages."""

import sys
from importlib import import_module
from typing import Any, Literal

from pydantic import ValidationError

from duly.errors import BadValue
from duly.execution.actions.errors import ActionFailed
from duly.execution.context import Context
from duly.model.actions.builtin import CelerySpec, CopySpec, FilesSpec, HttpSpec, SqlSpec
from duly.model.actions.plugins import PluginCall
from duly.model.validation.fields import Definition

Operation = Literal["run", "preview", "undo", "commit"]

_SPECS: dict[str, type[Definition]] = {
    "sql": SqlSpec,
    "copy": CopySpec,
    "http": HttpSpec,
    "files": FilesSpec,
    "celery": CelerySpec,
}


def call(operation: Operation, kind: str, options: dict[str, Any], ctx: Context) -> Any:
    """Gives JSON. An action that has nothing to undo or to commit does nothing for those operations."""
    try:
        spec = PluginCall.model_validate(options).load() if kind == "plugin" else _SPECS[kind].model_validate(options)
    except ValidationError as error:
        # Not the error's own text, which quotes the values: their secrets are resolved by now.
        faults = "; ".join(": ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors())
        raise ActionFailed(f"the options of the {kind} action do not fit: {faults}") from None
    except BadValue as error:
        raise ActionFailed(str(error), "could_not_start") from None
    if kind == "plugin":
        return getattr(spec, operation)(ctx)
    module = kind if kind in ("http", "celery") else f"{kind}.run"
    function = getattr(import_module(f"duly.execution.actions.{module}"), operation, None)
    return function(spec, ctx) if function else None


def query_items(connection: str, query: str, ctx: Context) -> list[Any]:
    """A query's rows as JSON: a value each where there is one column, else a mapping each."""
    from duly.execution.actions.sql import run as sql

    return sql.query_items(connection, query, ctx)


def finish_transactions(commit: bool) -> None:
    """End the transactions that the actions of an atomic run have held open."""
    if databases := sys.modules.get("duly.execution.actions.sql.connections"):
        databases.finish_transactions(commit)
