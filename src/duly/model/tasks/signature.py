"""The parameters of a declared function, which are stored with its task so that any caller is checked against them."""

import inspect
from collections.abc import Callable, Collection
from typing import Any, Self

from duly.errors import BadValue
from duly.model.validation.fields import Definition
from duly.timing.text import did_you_mean


class Signature(Definition):
    """The parameters that a declared function takes. The decorator sets this."""

    required: tuple[str, ...] = ()
    """The parameters without a default. A run that lacks one is refused."""
    optional: tuple[str, ...] = ()
    """The parameters with a default."""
    takes_any: bool = False
    """Whether it has `**keywords`."""

    @classmethod
    def of(cls, function: Callable[..., Any], *, has_items: bool) -> Self | None:
        try:
            parameters = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):  # some built-in functions have no signature
            return None
        supplied = ("ctx", "item") if has_items else ("ctx",)
        named = [it for it in parameters if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)]
        named = [it for it in named if it.name not in supplied]
        # A decorator may pass an argument itself, such as a session, and still show the inner signature.
        required = () if hasattr(function, "__wrapped__") else tuple(it.name for it in named if it.default is it.empty)
        optional = tuple(it.name for it in named if it.name not in required)
        return cls(required=required, optional=optional, takes_any=any(it.kind is it.VAR_KEYWORD for it in parameters))

    def takes(self, name: str) -> bool:
        return self.takes_any or name in self.required or name in self.optional

    def check(self, task: str, given: Collection[str], defaults: Collection[str]) -> list[str]:
        """Refuse a missing parameter. Returns a warning for each that neither the function nor the task names."""
        known = (*self.required, *self.optional, *defaults)
        unknown = [str(name) for name in given if name not in known]
        if missing := [name for name in self.required if name not in given and name not in defaults]:
            instead = next((f" It was given {name!r}." for name in unknown if did_you_mean(name, missing)), "")
            names = " and ".join(map(repr, missing))
            raise BadValue(f"{task} needs the parameter {names}, which its function gives no default.{instead}")
        if self.takes_any:
            return []
        return [
            f"The function of {task} takes no parameter {name!r}, so only ctx.params has it.{did_you_mean(name, known)}"
            for name in unknown
        ]
