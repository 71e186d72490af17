"""API routes that start, list and cancel runs."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Request, Response
from pydantic import Field

from duly.service.runs.idempotency import start_once
from duly.service.runs.preview import Preview
from duly.service.runs.queries import RunDetail, RunView
from duly.service.runs.start import QueuedRun, StartedRun
from duly.web.api.common import Items, OptionalReason, Paging, ReasonBody, RequestBody, RunFilters, RunQuery
from duly.web.auth import Caller, prefix

router = APIRouter(tags=["runs"])


class PreviewRequest(RequestBody):
    """The inputs of a run."""

    params: dict[str, Any] = Field(default_factory=dict)
    draft: bool = False
    """Use the draft instead of the deployed revision."""
    business_date: str | None = None
    """The day whose work the run does, such as `2027-01-31`."""


class StartRequest(PreviewRequest):
    """A run to start."""

    due: str | None = None
    """The due time that the job sees. If it is in the future, the run waits until then."""
    force: bool = False
    """Bypass conditions, locks and overlap."""
    key: str | None = None
    """While a run with this key is queued or running, that run is returned, with 200, and no other is made."""
    replace: bool = False
    """Move the queued run that has the key."""


class BatchedRun(RequestBody):
    """One of many runs to start."""

    params: dict[str, Any] | None = None
    due: str | None = None
    key: str | None = None
    business_date: str | None = None


class BatchRequest(RequestBody):
    """Runs to start, all or none."""

    runs: list[BatchedRun]
    replace: bool = False
    """Move the queued runs that have these keys."""


class CancelRequest(ReasonBody):
    """The run to cancel."""

    key: str


@router.post("/tasks/{name}/runs", status_code=201)
def start_run(
    service: Caller,
    request: Request,
    response: Response,
    name: str,
    body: Annotated[StartRequest, Body(default_factory=StartRequest)],
    key: Annotated[str | None, Header(alias="Idempotency-Key", min_length=1, max_length=255)] = None,
) -> StartedRun:
    """Queue a run. For a day, the same `Idempotency-Key` gives the same run again."""
    given = dict(body)
    if body.replace and "params" not in body.model_fields_set:  # a moved run then keeps its own
        given["params"] = None
    if key is None:
        run = service.run(name, **given)
    else:
        run, again = start_once(service, key, name, **given)
        response.headers["Idempotent-Replayed"] = "true" if again else "false"
    response.headers["Location"] = f"{prefix(request)}/api/v1/runs/{run.id}"
    response.status_code = 201 if run.created else 200
    return run


@router.post("/tasks/{name}/runs/batch", status_code=201)
def start_runs(service: Caller, name: str, body: BatchRequest) -> list[QueuedRun]:
    """Queue many runs, all or none, and return them in the same order."""
    return service.run_many(name, map(dict, body.runs), replace=body.replace)


@router.post("/tasks/{name}/preview")
def preview_run(
    service: Caller, name: str, body: Annotated[PreviewRequest, Body(default_factory=PreviewRequest)]
) -> Preview:
    """Return the window, and what a run would read or touch. It runs no command or function."""
    return service.preview(name, **dict(body))


@router.get("/runs")
def list_runs(service: Caller, paging: Paging, filters: RunFilters) -> Items[RunView]:
    """List runs, newest first. `state` takes several, with commas, and also `pending` and `ended`."""
    return paging.uncounted(partial(service.runs, **vars(filters)))


@router.get("/tasks/{name}/runs")
def list_runs_of_task(
    service: Caller,
    name: str,
    paging: Paging,
    state: str | None = None,
    since: str | None = None,
    until: str | None = None,
    business_date: str | None = None,
    key: str | None = None,
) -> Items[RunView]:
    return list_runs(service, paging, RunQuery(name, state, None, since, until, business_date, key))


@router.get("/runs/{run_id}")
def show_run(service: Caller, run_id: int) -> RunDetail:
    """Return a run with its attempts, steps and items."""
    return service.show_run(run_id)


@router.post("/runs/cancel")
def cancel_run_by_key(service: Caller, body: CancelRequest) -> RunView:
    """Cancel the queued or running run that has a key."""
    return service.cancel(key=body.key, reason=body.reason)


@router.post("/runs/{run_id}/cancel")
def cancel_run(service: Caller, run_id: int, body: OptionalReason) -> RunView:
    """Cancel a run. A queued one ends now, and a running one once its worker has stopped the job."""
    return service.cancel(run_id, reason=body.reason)
