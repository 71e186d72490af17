"""The dialogs that suspend and stop a timetable, and start or change its entries."""

from typing import Any

from fastapi import APIRouter, Request, Response

from duly.errors import NotFound
from duly.service.facade import Service
from duly.web.auth import Caller
from duly.web.pages.dialogs.common import Dialog

router = APIRouter(prefix="/timetables/{name}")


@router.get("/suspend")
def suspend_dialog(request: Request, name: str) -> Response:
    return Dialog(request, "operator", period=name).render("suspend", name=name)


@router.get("/stop")
def stop_dialog(request: Request, service: Caller, name: str) -> Response:
    return Dialog(request, "operator", period=name).render("stop", timetable=service.show_timetable(name))


@router.get("/entries/{entry}/start")
def start_entry_dialog(request: Request, service: Caller, name: str, entry: str) -> Response:
    return Dialog(request, "operator", entry=f"{name}:{entry}").render("start_entry", **_entry(service, name, entry))


@router.get("/entries/{entry}/change")
def change_entry_dialog(request: Request, service: Caller, name: str, entry: str) -> Response:
    dialog = Dialog(request, "operator", entry=f"{name}:{entry}", timetable=name)
    calendars = {each.name: each.name for each in service.definitions("calendar")}
    return dialog.render("change_entry", calendars=calendars, **_entry(service, name, entry))


@router.get("/entries/{entry}/keep")
def keep_entry_dialog(request: Request, service: Caller, name: str, entry: str) -> Response:
    dialog = Dialog(request, "operator", entry=f"{name}:{entry}", timetable=name)
    return dialog.render("keep_entry", **_entry(service, name, entry))


def _entry(service: Service, name: str, entry: str) -> dict[str, Any]:
    timetable = service.show_timetable(name)
    for each in timetable.entries:
        if each.name == entry and not each.carried_from:
            return {"timetable": timetable, "entry": each}
    raise NotFound(f"The timetable {name} has no entry {entry!r} in this period.")
