"""Finding the task that a function stands for. Warm children import this, so it stays light."""

from collections.abc import Callable, Sequence
from typing import Any

from duly.errors import BadValue, NotFound
from duly.execution.actions.python.call import reference_of


def only_name(function: Callable[..., Any], names: Sequence[str]) -> str:
    """Return the one name under which a function is declared, or raise."""
    if not names:
        raise NotFound(f"The function {reference_of(function)} is not declared. Put @scheduler.task above it.")
    if len(names) > 1:
        raise BadValue(f"{reference_of(function)} is declared as several tasks: {', '.join(names)}. Give one's name.")
    return names[0]
