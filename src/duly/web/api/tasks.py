"""API routes that list, show, pause, clone, deploy and delete tasks."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends
from pydantic import BaseModel, Field

from duly.service.definitions.apply import RevisionView
from duly.service.definitions.diff import Applied
from duly.service.facade import context_of
from duly.service.tasks.list import Facets, TaskListService, TaskView
from duly.service.tasks.pause import OwnPause, PauseService
from duly.service.tasks.show import TaskDetail
from duly.service.tasks.timed_pauses import TimedPause, TimedPauseService, grouped
from duly.service.triggers.pings import PingUrl
from duly.timing.durations import parse_duration
from duly.web.api.common import Items, OptionalReason, Paging, ReasonBody, invalid_field
from duly.web.auth import Caller
from duly.web.guard import shown_once

router = APIRouter(tags=["tasks"])


class TaskChoice(ReasonBody):
    """Selects tasks by exactly one of `tasks`, `project` and `all`."""

    tasks: list[str] = Field(default_factory=list)
    project: str | None = None
    all: bool = False
    keep_own: bool = False
    """In resuming a `project` or `all`, leave the tasks that have a pause of their own."""


class PauseTimes(ReasonBody):
    """When a pause begins and ends. By default it begins now, and lasts until a resume."""

    start: str | None = Field(None, alias="from")
    until: str | None = None
    duration: str | None = Field(None, alias="for")
    """Instead of `until`: a length, such as `2h`."""
    hold_all: bool = False
    """Also hold the runs that people and programs queue, delayed ones too."""


class PauseChoice(TaskChoice, PauseTimes):
    """The tasks to pause, and when."""


class Changed(BaseModel):
    """The tasks that a request changed."""

    changed: list[str]
    own_pauses: list[OwnPause] = Field(
        default_factory=list,
        description="After a resume, the tasks that had a pause of their own. After a pause, those that were paused "
        "already and took the reason as their own. Left out if there are none.",
    )
    notes: list[str] = Field(default_factory=list, description="After a timed pause, when it begins and ends.")


class Clone(ReasonBody):
    """The copy to make."""

    name: str
    """Of the copy."""


class Deploy(ReasonBody):
    """The revision to deploy."""

    revision: int | None = None
    """An earlier revision to go back to. By default the draft."""
    dry_run: bool = False


class PingUrlRequest(ReasonBody):
    """Whether to replace a ping URL."""

    renew: bool = False


@router.get("/tasks")
def list_tasks(
    service: Caller,
    paging: Paging,
    text: str | None = None,
    state: str | None = None,
    project: str | None = None,
    category: str | None = None,
    sort: str = "name",
    errors_within: str = "1d",
) -> Items[TaskView]:
    """List the tasks whose name holds `text`. A `sort` key with a leading minus sorts in descending order."""
    filters: dict[str, Any] = {"state": state, "project": project, "category": category, "sort": sort}
    tasks, within = TaskListService(context_of(service)), parse_duration(errors_within)
    page = tasks.task_page(text, **filters, errors_within=within, **vars(paging))
    return paging.counted(page.items, page.total)


@router.get("/facets")
def show_facets(service: Caller) -> Facets:
    """Count the tasks in each state, and list the projects and categories."""
    return TaskListService(context_of(service)).facets()


@router.get("/tasks/{name}")
def show_task(service: Caller, name: str) -> TaskDetail:
    return service.show(name)


@router.get("/tasks/{name}/history")
def list_revisions(service: Caller, name: str, paging: Paging) -> Items[RevisionView]:
    """List a task's revisions, newest first."""
    return paging.of(service.history(name))


@router.delete("/tasks/{name}")
def delete_task(service: Caller, name: str, dry_run: bool = False, reason: str | None = None) -> Applied:
    """Delete a task with its watermark and its queued runs. Its history stays until it is pruned."""
    return service.delete(name, dry_run=dry_run, reason=reason)


@router.delete("/tasks/{name}/draft")
def discard_draft(service: Caller, name: str, dry_run: bool = False, reason: str | None = None) -> Applied:
    """Drop a task's draft. The history keeps it as a revision."""
    return service.discard_draft(name, dry_run=dry_run, reason=reason)


@router.post("/tasks/{name}/clone", status_code=201)
def clone_task(service: Caller, name: str, body: Clone) -> Applied:
    """Copy a task. The copy begins paused."""
    return service.clone(name, body.name, reason=body.reason)


@router.post("/tasks/{name}/pause", response_model_exclude_defaults=True)
def pause_task(service: Caller, name: str, body: Annotated[PauseTimes, Body(default_factory=PauseTimes)]) -> Changed:
    return pause_tasks(service, PauseChoice(tasks=[name], **body.model_dump(by_alias=True)))


@router.post("/tasks/{name}/resume", response_model_exclude_defaults=True)
def resume_task(service: Caller, name: str, body: OptionalReason) -> Changed:
    return Changed(changed=service.resume(name, reason=body.reason))


@router.post("/pause", response_model_exclude_defaults=True)
def pause_tasks(service: Caller, body: PauseChoice) -> Changed:
    """Pause tasks, and return those that were not paused already."""
    if body.keep_own:
        raise invalid_field("keep_own", "This is only for resuming")
    if (body.start, body.until, body.duration) != (None, None, None):
        asked = body.model_dump(include={"project", "all", "reason", "start", "until", "duration", "hold_all"})
        planned = TimedPauseService(context_of(service)).plan(body.tasks, **asked)
        notes = [f"Paused {names} {pause.describe()}." for names, pause in grouped(planned)]
        return Changed(changed=[pause.task for pause in planned], notes=notes)
    changed, own_pauses = PauseService(context_of(service)).pause_and_report(
        body.tasks, project=body.project, all=body.all, reason=body.reason, hold_all=body.hold_all
    )
    return Changed(changed=changed, own_pauses=own_pauses)


@router.get("/pauses")
def list_timed_pauses(
    service: Caller, paging: Paging, task: str | None = None, project: str | None = None
) -> Items[TimedPause]:
    """List the current and planned timed pauses."""
    return paging.of(service.timed_pauses(task, project=project))


@router.post("/pauses/cancel")
def cancel_pauses(service: Caller, body: TaskChoice) -> list[TimedPause]:
    """Cancel the pauses that have not begun, and return them."""
    if body.keep_own:
        raise invalid_field("keep_own", "This is only for resuming")
    return service.cancel_pauses(*body.tasks, project=body.project, all=body.all, reason=body.reason)


@router.post("/resume", response_model_exclude_defaults=True)
def resume_tasks(service: Caller, body: TaskChoice) -> Changed:
    """Resume tasks, and return those that were paused. Occurrences during the pause are not caught up."""
    resumed = PauseService(context_of(service)).resume_and_report(
        body.tasks, project=body.project, all=body.all, reason=body.reason, keep_own=body.keep_own
    )
    return Changed(changed=resumed.changed, own_pauses=resumed.own_pauses)


@router.post("/tasks/{name}/ping-url", status_code=201, dependencies=[Depends(shown_once)])
def make_ping_url(
    service: Caller, name: str, body: Annotated[PingUrlRequest, Body(default_factory=PingUrlRequest)]
) -> PingUrl:
    """Make the URL to which an external task's job reports. It is shown this once."""
    return service.ping_url(name, renew=body.renew, reason=body.reason)


@router.post("/tasks/{name}/unschedule")
def unschedule_task(service: Caller, name: str, body: OptionalReason) -> Applied:
    """Deploy a revision with no schedule."""
    return service.unschedule(name, reason=body.reason)


@router.post("/tasks/{name}/deploy")
def deploy_task(service: Caller, name: str, body: Annotated[Deploy, Body(default_factory=Deploy)]) -> Applied:
    return service.deploy(name, revision=body.revision, dry_run=body.dry_run, reason=body.reason)
