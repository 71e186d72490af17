"""What the routes share: bodies, paging, and the checks of every request."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Body, Depends, Query, Request
from fastapi.dependencies.models import Dependant
from pydantic import BaseModel, ConfigDict

from duly.errors import BadValue
from duly.model.validation.names import did_you_mean

T = TypeVar("T")
MOST_ITEMS = 1000
LARGEST_OFFSET = 10**9


class Order(BaseModel):
    """A request's body. A misspelt `dry_run` must not be taken for a real one, so unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Reasoned(Order):
    reason: str | None = None
    """For the audit trail."""


Why = Annotated[Reasoned, Body(default_factory=Reasoned)]


class Items(BaseModel, Generic[T]):
    model_config = ConfigDict(use_attribute_docstrings=True)

    items: list[T]
    total: int | None
    """Null for histories, which would be slow to count."""
    next: int | None
    """The `offset` of the next page; null on the last."""


def whole(items: list[T]) -> Items[T]:
    return Items(items=items, total=len(items), next=None)


@dataclass
class _Paging:
    limit: Annotated[int, Query(ge=1, le=MOST_ITEMS)] = 100
    offset: Annotated[int, Query(ge=0, le=LARGEST_OFFSET)] = 0

    def of(self, everything: Sequence[T]) -> Items[T]:
        return self.counted(everything[self.offset : self.offset + self.limit], len(everything))

    def counted(self, page: Sequence[T], total: int) -> Items[T]:
        end = self.offset + self.limit
        return Items(items=list(page), total=total, next=end if end < total else None)

    def uncounted(self, fetch: Callable[[int, int], Sequence[T]]) -> Items[T]:
        """`fetch` takes a limit and an offset."""
        found = fetch(self.limit + 1, self.offset)
        following = self.offset + self.limit if len(found) > self.limit else None
        return Items(items=list(found[: self.limit]), total=None, next=following)


Paging = Annotated[_Paging, Depends()]


async def refuse_unknown_parameters(request: Request) -> None:
    """A misspelt filter would otherwise show everything, and `?dry_run=true` would change things."""
    if request.query_params:
        known = list(_query_names(request.scope["route"].dependant))
        if unknown := next((name for name in request.query_params if name not in known), None):
            hint = did_you_mean(unknown, known) or (f" It takes: {', '.join(known)}." if known else "")
            raise BadValue(f"This address takes no query parameter {unknown!r}.{hint}")


async def refuse_half_characters(request: Request) -> None:
    """JSON can spell half a surrogate pair, which could be neither stored nor sent back."""
    try:
        json.dumps(await request.json(), ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise BadValue("The body holds half of a character, such as \\ud800. Send whole Unicode characters.") from None
    except (ValueError, RecursionError):
        pass  # no JSON at all, which the route refuses if it wants some


def _query_names(dependant: Dependant) -> Iterator[str]:
    for field in dependant.query_params:
        model = field.field_info.annotation
        yield from model.model_fields if isinstance(model, type) and issubclass(model, BaseModel) else [field.alias]
    for inner in dependant.dependencies:
        yield from _query_names(inner)
