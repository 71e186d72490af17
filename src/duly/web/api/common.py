"""What the API's routes share: request bodies, paging, and the checks of every request."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Body, Depends, Query, Request
from fastapi.dependencies.models import Dependant
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict

from duly.errors import BadValue
from duly.timing.text import did_you_mean

T = TypeVar("T")
MAX_ITEMS = 1000
MAX_OFFSET = 10**9


class RequestBody(BaseModel):
    """The base of request bodies. Unknown keys are rejected, so that a misspelt `dry_run` changes nothing."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class ReasonBody(RequestBody):
    """A request that may give a reason."""

    reason: str | None = None
    """For the audit trail."""


OptionalReason = Annotated[ReasonBody, Body(default_factory=ReasonBody)]


def invalid_field(key: str, message: str) -> RequestValidationError:
    """Return the error for a key of the body that does not suit the other keys, or the route."""
    return RequestValidationError([{"type": "value_error", "loc": ("body", key), "msg": message}])


class Items(BaseModel, Generic[T]):
    """One page of a list."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    items: list[T]
    total: int | None
    """Null for histories, which would be slow to count."""
    next: int | None
    """The `offset` of the next page; null on the last."""


def single_page(items: list[T]) -> Items[T]:
    return Items(items=items, total=len(items), next=None)


@dataclass
class _Paging:
    """The `limit` and `offset` query parameters."""

    limit: Annotated[int, Query(ge=1, le=MAX_ITEMS)] = 100
    offset: Annotated[int, Query(ge=0, le=MAX_OFFSET)] = 0

    def of(self, everything: Sequence[T]) -> Items[T]:
        return self.counted(everything[self.offset : self.offset + self.limit], len(everything))

    def counted(self, page: Sequence[T], total: int) -> Items[T]:
        end = self.offset + self.limit
        return Items(items=list(page), total=total, next=end if end < total else None)

    def uncounted(self, fetch: Callable[..., Sequence[T]]) -> Items[T]:
        """Fetch one page without a total. `fetch` takes the keywords `limit` and `offset`."""
        found = fetch(limit=self.limit + 1, offset=self.offset)
        following = self.offset + self.limit if len(found) > self.limit else None
        return Items(items=list(found[: self.limit]), total=None, next=following)


@dataclass
class RunQuery:
    """The query parameters that select runs."""

    task: str | None = None
    state: str | None = None
    project: str | None = None
    since: str | None = None
    until: str | None = None
    business_date: str | None = None
    key: str | None = None


Paging = Annotated[_Paging, Depends()]
RunFilters = Annotated[RunQuery, Depends()]


async def reject_unknown_parameters(request: Request) -> None:
    """Reject unknown query parameters: a misspelt filter would show all, and `?dry_run=true` would change things."""
    if request.query_params:
        known = list(_query_names(request.scope["route"].dependant))
        if unknown := next((name for name in request.query_params if name not in known), None):
            hint = did_you_mean(unknown, known) or (f" It takes: {', '.join(known)}." if known else "")
            raise BadValue(f"This address takes no query parameter {unknown!r}.{hint}")


async def reject_lone_surrogates(request: Request) -> None:
    """Reject JSON that holds half a surrogate pair, which could be neither stored nor sent back."""
    try:
        json.dumps(await request.json(), ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise BadValue("The body holds half of a character, such as \\ud800. Send whole Unicode characters.") from None
    except (ValueError, RecursionError):
        pass  # no JSON at all, which the route refuses if it wants some


def _query_names(dependant: Dependant) -> Iterator[str]:
    yield from (field.alias for field in dependant.query_params)
    for inner in dependant.dependencies:
        yield from _query_names(inner)
