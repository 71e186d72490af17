"""What has happened: logs, trends and alerts."""

from fastapi import APIRouter
from pydantic import Field

from duly.errors import BadValue
from duly.service.admin.purge_backup import Purged
from duly.service.alerts import AlertView, ChannelTrial
from duly.service.history.logs import LogView
from duly.service.history.trends import Hint, Trend
from duly.web.api.common import Items, Order, Paging, Reasoned, whole
from duly.web.auth import Caller

router = APIRouter(tags=["history"])
_DEEPEST_LINE = 100_000  # the lines that are passed over are read too


class AlertChoice(Order):
    """Either `ids` or `all`."""

    ids: list[int] = Field(default_factory=list)
    all: bool = False


class Purge(Reasoned):
    """With neither `older_than` nor `keep`, the retention settings decide."""

    task: str | None = None
    older_than: str | None = None
    keep: int | None = None
    """How many of each task's newest runs stay."""
    state: str | None = None
    dry_run: bool = False


@router.get("/logs")
def list_logs(
    service: Caller,
    paging: Paging,
    task: str | None = None,
    run: int | None = None,
    step: str | None = None,
    project: str | None = None,
    since: str | None = None,
    until: str | None = None,
    levels: str | None = None,
    text: str | None = None,
    before: str | None = None,
    after: str | None = None,
) -> Items[LogView]:
    """Newest first. `levels` takes several, with commas, or `all`.

    `before` takes a line's cursor, and gives older lines. `after` follows one `run`: it takes the newest cursor so far.
    """
    if paging.offset > _DEEPEST_LINE:
        raise BadValue(f"An offset in the log goes up to {_DEEPEST_LINE:,}. Pass the last line's cursor as `before`.")

    def lines(limit: int, offset: int) -> list[LogView]:
        return service.logs(
            task,
            run=run,
            step=step,
            project=project,
            since=since,
            until=until,
            levels=levels,
            text=text,
            limit=limit,
            offset=offset,
            before=before,
            after=after,
        )

    if after is None:
        return paging.uncounted(lines)
    return Items(items=lines(paging.limit, paging.offset), total=None, next=None)


@router.get("/tasks/{name}/trends")
def show_trends(service: Caller, name: str, range: str = "24h") -> Trend:
    """Rows, times, errors and duration over 10m, 1h, 24h, 7d or 30d."""
    return service.trends(name, range)


@router.get("/tasks/{name}/hints")
def list_hints(service: Caller, name: str, paging: Paging) -> Items[Hint]:
    return paging.of(service.hints(name))


@router.get("/alerts")
def list_alerts(
    service: Caller, paging: Paging, task: str | None = None, state: str | None = None, undelivered: bool = False
) -> Items[AlertView]:
    """Newest first."""
    return paging.uncounted(
        lambda limit, offset: service.alerts(task, state=state, undelivered=undelivered, limit=limit, offset=offset)
    )


@router.post("/alerts/resend")
def resend_alerts(service: Caller, body: AlertChoice) -> Items[AlertView]:
    """Try undelivered alerts again now."""
    return whole(service.resend_alerts(*body.ids, all=body.all))


@router.post("/alerts/dismiss")
def dismiss_alerts(service: Caller, body: AlertChoice) -> Items[AlertView]:
    """Stop trying undelivered alerts."""
    return whole(service.dismiss_alerts(*body.ids, all=body.all))


@router.post("/channels/{name}/test")
def try_channel(service: Caller, name: str) -> ChannelTrial:
    """Send a real message from this node, and report the answers."""
    return service.test_channel(name)


@router.post("/purge")
def purge_runs(service: Caller, body: Purge) -> Purged:
    """Remove ended runs with their logs."""
    return service.purge(**dict(body))
