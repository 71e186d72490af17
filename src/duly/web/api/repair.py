"""API routes that retry, mark, approve and reject runs."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body
from pydantic import Field

from duly.service.runs.queries import RunView
from duly.service.runs.start import StartedRun
from duly.web.api.common import ReasonBody, RequestBody
from duly.web.auth import Caller

router = APIRouter(tags=["runs"])


class RetryRequest(ReasonBody):
    """How to retry a run."""

    latest: bool = False
    """Use the deployed revision instead of the run's own."""
    from_step: str | None = None
    """Run this step and all after it again, also if the run succeeded."""
    skip: list[str] = Field(default_factory=list)
    """Continue as if these steps had succeeded."""
    skip_data: bool = False
    """Accept that the watermark moves past what a skipped step has not read."""


class MarkRequest(RequestBody):
    """How to overrule a run."""

    state: Literal["succeeded", "failed"]
    reason: str
    skip_data: bool = False
    """Accept that the watermark moves past a window that the run has not read."""


class AnswerRequest(ReasonBody):
    """An answer to an approval."""

    step: str | None = None
    """Refuse if the run waits at another step."""


Answer = Annotated[AnswerRequest, Body(default_factory=AnswerRequest)]


@router.post("/runs/{run_id}/retry")
def retry_run(
    service: Caller, run_id: int, body: Annotated[RetryRequest, Body(default_factory=RetryRequest)]
) -> StartedRun:
    """Give an ended run a new attempt."""
    return service.retry(run_id, **dict(body))


@router.post("/runs/{run_id}/mark")
def mark_run(service: Caller, run_id: int, body: MarkRequest) -> StartedRun:
    """Overrule how a run ended. Its events and its task's state follow."""
    return service.mark(run_id, **dict(body))


@router.post("/runs/{run_id}/approve")
def approve_run(service: Caller, run_id: int, body: Answer) -> StartedRun:
    """Let a run continue from the approval at which it waits."""
    return service.approve(run_id, **dict(body))


@router.post("/runs/{run_id}/reject")
def reject_run(service: Caller, run_id: int, body: Answer) -> RunView:
    """Cancel a run that waits for an approval."""
    return service.reject(run_id, **dict(body))
