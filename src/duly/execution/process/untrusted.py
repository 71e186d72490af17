"""Checks the messages of a child that runs as another account, before a worker that is root acts on them."""

from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from duly.execution.actions.python.call import Failure
from duly.model.runs.state import Level

_Totals = dict[str, int | Annotated[float, Field(ge=0, le=1)]]


def check_message(message: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return the message, or raise ValueError. Its texts may hold raw bytes, which pydantic would refuse."""
    match message:
        case ("log", level, str()) | ("print", level, str()):
            _adapter(Level).validate_python(level)
        case ("measure", totals):
            _adapter(_Totals).validate_python(totals, strict=True)
        case ("done", str() | None as result, str() | None as dropped, failure, totals, *rest):
            _adapter(_Totals).validate_python(totals or {}, strict=True)
            return "done", result, dropped, failure and _check_failure(failure), totals, *rest
        case ("print", source, bytes()):
            _adapter(Literal[1, 2]).validate_python(source)
        case ("ask", str(), list()):
            pass
        case _:
            raise ValueError("unknown message")
    return message


def _check_failure(fields: Any) -> Failure:
    match fields:
        case [str(reason), str(), str() | None, int() | None, int() | None, *_] if reason.isidentifier():
            # To log the exception, the worker would open the files that its frames name.
            return Failure(*fields)._replace(exception=None)
    raise ValueError("unknown failure")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
