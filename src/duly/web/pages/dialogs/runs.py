"""The dialogs that cancel and purge runs."""

from fastapi import APIRouter, Request, Response

from duly.model.runs.state import ENDED
from duly.service.facade import context_of
from duly.service.tasks.list import TaskListService
from duly.web.auth import Caller
from duly.web.pages.dialogs.common import Dialog

router = APIRouter()


@router.get("/runs/{run_id}/cancel")
def cancel_run_dialog(request: Request, service: Caller, run_id: int) -> Response:
    return Dialog(request, "starter", run=run_id).render("cancel_run", run=service.show_run(run_id))


@router.get("/purge")
def purge_dialog(request: Request, service: Caller) -> Response:
    """Its query is that of the page of runs, so it begins with the same task, project and state."""
    dialog = Dialog(request, "editor")
    projects = TaskListService(context_of(service)).choices().projects
    return dialog.render("purge", projects=projects, states=sorted(map(str, ENDED)))
