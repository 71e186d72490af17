"""The dialogs that run, resume, copy, deploy and delete a task."""

from fastapi import APIRouter, Request, Response

from duly.errors import NotFound
from duly.service.definitions.diff import diff
from duly.web.auth import Caller
from duly.web.pages.dialogs.common import Dialog

router = APIRouter(prefix="/tasks/{name}")
_MAX_COUNTED = 1000


@router.get("/run")
def run_dialog(request: Request, service: Caller, name: str) -> Response:
    return Dialog(request, "starter", task=name).render("run", task=service.show(name))


@router.get("/backfill")
def backfill_dialog(request: Request, service: Caller, name: str) -> Response:
    return Dialog(request, "operator", task=name).render("backfill", task=service.show(name))


@router.get("/backfills/{backfill_id}/cancel")
def cancel_backfill_dialog(request: Request, service: Caller, name: str, backfill_id: int) -> Response:
    dialog, task = Dialog(request, "operator"), service.show(name)
    for backfill in task.backfills:
        if backfill.id == backfill_id:
            return dialog.render("cancel_backfill", task=task, backfill=backfill)
    raise NotFound("That backfill is finished, or has been cancelled.")


@router.get("/pause")
def pause_dialog(request: Request, service: Caller, name: str) -> Response:
    return Dialog(request, "operator", pause=name).render("pause", task=service.show(name))


@router.get("/ping-url")
def ping_url_dialog(request: Request, service: Caller, name: str) -> Response:
    return Dialog(request, "editor", task=name).render("ping_url", task=service.show(name))


@router.get("/resume")
def resume_dialog(request: Request, service: Caller, name: str) -> Response:
    return Dialog(request, "operator", pause=name).render("resume", task=service.show(name))


@router.get("/copy")
def copy_dialog(request: Request, service: Caller, name: str) -> Response:
    return Dialog(request, "editor", task=name).render("copy", task=service.show(name))


@router.get("/deploy")
def deploy_dialog(request: Request, service: Caller, name: str, revision: int | None = None) -> Response:
    dialog = Dialog(request, "editor", task=name)
    task = service.show(name)
    preview = dialog.preview(lambda: service.deploy(name, revision=revision, dry_run=True))
    return dialog.render("deploy", task=task, revision=revision or task.draft or task.revision, preview=preview)


@router.get("/discard-draft")
def discard_draft_dialog(request: Request, service: Caller, name: str) -> Response:
    dialog = Dialog(request, "editor", task=name)
    task = service.show(name)
    dialog.preview(lambda: service.discard_draft(name, dry_run=True))
    return dialog.render("discard_draft", task=task, changes=diff(task.definition, task.draft_definition))


@router.get("/delete")
def delete_task_dialog(request: Request, service: Caller, name: str) -> Response:
    dialog = Dialog(request, "editor", task=name)
    preview = dialog.preview(lambda: service.delete(name, dry_run=True))
    queued = len(service.runs(name, state="queued", limit=_MAX_COUNTED))
    return dialog.render(
        "delete_task", task=service.show(name), preview=preview, queued=queued, more=queued == _MAX_COUNTED
    )
