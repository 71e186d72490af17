"""The dialogs that retry, mark, approve and reject a run."""

from fastapi import APIRouter, Request, Response

from duly.service.facade import Service, context_of
from duly.service.runs.repair_choices import RepairChoiceService
from duly.web.auth import Caller
from duly.web.pages.dialogs.common import Dialog

router = APIRouter(prefix="/runs/{run_id}")


@router.get("/retry")
def retry_dialog(request: Request, service: Caller, run_id: int) -> Response:
    return _repair_dialog(request, service, run_id, "retry")


@router.get("/mark")
def mark_dialog(request: Request, service: Caller, run_id: int) -> Response:
    return _repair_dialog(request, service, run_id, "mark")


@router.get("/approve")
def approve_dialog(request: Request, service: Caller, run_id: int) -> Response:
    """An approval may name users of any role."""
    return Dialog(request, "viewer", run=run_id).render("answer", run=service.show_run(run_id), verb="approve")


@router.get("/reject")
def reject_dialog(request: Request, service: Caller, run_id: int) -> Response:
    return Dialog(request, "viewer", run=run_id).render("answer", run=service.show_run(run_id), verb="reject")


def _repair_dialog(request: Request, service: Service, run_id: int, template: str) -> Response:
    dialog = Dialog(request, "operator", run=run_id)
    choices = dialog.preview(lambda: RepairChoiceService(context_of(service)).repair_choices(run_id))
    return dialog.render(template, run=service.show_run(run_id), choices=choices)
