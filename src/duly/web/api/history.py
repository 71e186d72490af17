"""API routes for logs, trends, alerts and purging."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import Field

from duly.errors import BadValue
from duly.service.admin.purge_backup import Purged
from duly.service.alerts import AlertView, ChannelTrial
from duly.service.history.logs import LogView
from duly.service.history.trends import Hint, Trend
from duly.web.api.common import Items, Paging, ReasonBody, RequestBody, single_page
from duly.web.auth import Caller

router = APIRouter(tags=["history"])
_MAX_LOG_OFFSET = 100_000  # the lines that are skipped are read too


class AlertChoice(RequestBody):
    """Selects alerts by either `ids` or `all`."""

    ids: list[int] = Field(default_factory=list)
    all: bool = False


class Purge(ReasonBody):
    """Selects runs to delete. With neither `older_than` nor `keep`, the retention settings decide."""

    task: str | None = None
    older_than: str | None = None
    keep: int | None = None
    """How many of each task's newest runs stay."""
    state: str | None = None
    project: str | None = None
    dry_run: bool = False


@dataclass
class _LogQuery:
    """The query parameters that select log lines."""

    task: str | None = None
    run: int | None = None
    step: str | None = None
    project: str | None = None
    since: str | None = None
    until: str | None = None
    levels: str | None = None
    text: str | None = None
    before: str | None = None
    after: str | None = None


@router.get("/logs")
def list_logs(service: Caller, paging: Paging, filters: Annotated[_LogQuery, Depends()]) -> Items[LogView]:
    """List log lines, newest first. `levels` takes several, with commas, or `all`.

    `before` takes a line's cursor, and gives older lines. `after` follows one `run`: it takes the newest cursor so far.
    """
    if paging.offset > _MAX_LOG_OFFSET:
        raise BadValue(f"An offset in the log goes up to {_MAX_LOG_OFFSET:,}. Pass the last line's cursor as `before`.")
    lines = partial(service.logs, **vars(filters))
    if filters.after is None:
        return paging.uncounted(lines)
    return Items(items=lines(limit=paging.limit, offset=paging.offset), total=None, next=None)


@router.get("/tasks/{name}/trends")
def show_trends(service: Caller, name: str, range: str = "24h") -> Trend:
    """Return rows, times, errors and duration over 10m, 1h, 24h, 7d or 30d."""
    return service.trends(name, range)


@router.get("/tasks/{name}/hints")
def list_hints(service: Caller, name: str, paging: Paging) -> Items[Hint]:
    return paging.of(service.hints(name))


@router.get("/alerts")
def list_alerts(
    service: Caller, paging: Paging, task: str | None = None, state: str | None = None, undelivered: bool = False
) -> Items[AlertView]:
    """List alerts, newest first."""
    return paging.uncounted(partial(service.alerts, task, state=state, undelivered=undelivered))


@router.post("/alerts/resend")
def resend_alerts(service: Caller, body: AlertChoice) -> Items[AlertView]:
    """Try undelivered alerts again now."""
    return single_page(service.resend_alerts(*body.ids, all=body.all))


@router.post("/alerts/dismiss")
def dismiss_alerts(service: Caller, body: AlertChoice) -> Items[AlertView]:
    """Stop trying undelivered alerts."""
    return single_page(service.dismiss_alerts(*body.ids, all=body.all))


@router.post("/channels/{name}/test")
def try_channel(service: Caller, name: str) -> ChannelTrial:
    """Send a real message from this node, and report the answers."""
    return service.test_channel(name)


@router.post("/purge")
def purge_runs(service: Caller, body: Purge) -> Purged:
    """Remove ended runs with their logs."""
    return service.purge(**dict(body))
