"""Runs and their logs."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Request, Response
from pydantic import Field

from duly.service.runs.commands import StartedRun
from duly.service.runs.idempotency import start_once
from duly.service.runs.preview import Preview
from duly.service.runs.queries import RunDetail, RunView
from duly.web.api.common import Items, Order, Paging, Why
from duly.web.auth import Caller, prefix

router = APIRouter(tags=["runs"])


class Trial(Order):
    params: dict[str, Any] = Field(default_factory=dict)
    draft: bool = False
    """Use the draft instead of the deployed revision."""


class Start(Trial):
    due: str | None = None
    """The due time that the job sees. One in the future is waited for."""
    force: bool = False
    """Pass over conditions, locks and overlap."""


class Retry(Order):
    latest: bool = False
    """Use the deployed revision instead of the run's own."""


@router.post("/tasks/{name}/runs", status_code=201)
def start_run(
    service: Caller,
    request: Request,
    response: Response,
    name: str,
    body: Annotated[Start, Body(default_factory=Start)],
    key: Annotated[str | None, Header(alias="Idempotency-Key", min_length=1, max_length=255)] = None,
) -> StartedRun:
    """Queue a run. For a day, the same `Idempotency-Key` gives the same run again."""
    if key is None:
        run = service.run(name, params=body.params, due=body.due, force=body.force, draft=body.draft)
    else:
        run, again = start_once(
            service, key, name, params=body.params, due=body.due, force=body.force, draft=body.draft
        )
        response.headers["Idempotent-Replayed"] = "true" if again else "false"
    response.headers["Location"] = f"{prefix(request)}/api/v1/runs/{run.id}"
    return run


@router.post("/tasks/{name}/preview")
def preview_run(service: Caller, name: str, body: Annotated[Trial, Body(default_factory=Trial)]) -> Preview:
    """The window, and what a run would read or touch. It runs no command or function."""
    return service.preview(name, params=body.params, draft=body.draft)


@router.get("/runs")
def list_runs(
    service: Caller,
    paging: Paging,
    task: str | None = None,
    state: str | None = None,
    project: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Items[RunView]:
    """Newest first. `state` takes several, with commas, and also `pending` and `ended`."""
    return paging.uncounted(
        lambda limit, offset: service.runs(
            task, state=state, project=project, since=since, until=until, limit=limit, offset=offset
        )
    )


@router.get("/tasks/{name}/runs")
def list_runs_of_task(
    service: Caller,
    name: str,
    paging: Paging,
    state: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Items[RunView]:
    return list_runs(service, paging, name, state, None, since, until)


@router.get("/runs/{run_id}")
def show_run(service: Caller, run_id: int) -> RunDetail:
    """With its attempts, steps and items."""
    return service.show_run(run_id)


@router.post("/runs/{run_id}/cancel")
def cancel_run(service: Caller, run_id: int, body: Why) -> RunView:
    """A queued run ends now. A running one ends once its worker has stopped the job."""
    return service.cancel(run_id, reason=body.reason)


@router.post("/runs/{run_id}/retry")
def retry_run(service: Caller, run_id: int, body: Annotated[Retry, Body(default_factory=Retry)]) -> StartedRun:
    return service.retry(run_id, latest=body.latest)
