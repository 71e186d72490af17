"""API routes for timetables, their periods and their entries."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body

from duly.service.timetables.queries import EntryView, PeriodView, TimetableDetail, TimetableView
from duly.web.api.common import Items, OptionalReason, Paging, ReasonBody
from duly.web.auth import Caller

router = APIRouter(prefix="/timetables", tags=["timetables"])


class Suspend(ReasonBody):
    """How to suspend a timetable."""

    recursive: bool = False
    """Running packages also stop before their next step."""


class ChangeEntry(ReasonBody):
    """The changes to a timetable's entry."""

    at: str | None = None
    params: dict[str, Any] | None = None
    """Added to the entry's own."""
    calendar: str | None = None
    """Empty removes the calendar."""
    skip: bool | None = None
    keep: bool = False
    """Change the definition too, and not only this period."""


@router.get("")
def list_timetables(service: Caller, paging: Paging) -> Items[TimetableView]:
    return paging.of(service.timetables())


@router.get("/{name}")
def show_timetable(service: Caller, name: str, period: int | None = None) -> TimetableDetail:
    """Return the state of each entry, in the current period or in the one with that id."""
    return service.show_timetable(name, period)


@router.get("/{name}/periods")
def list_periods(service: Caller, name: str, paging: Paging) -> Items[PeriodView]:
    """List a timetable's periods, newest first."""
    return paging.uncounted(partial(service.timetable_periods, name))


@router.post("/{name}/start")
def start_timetable(service: Caller, name: str, body: OptionalReason) -> TimetableDetail:
    return service.start_timetable(name, reason=body.reason)


@router.post("/{name}/stop")
def stop_timetable(service: Caller, name: str, body: OptionalReason) -> TimetableDetail:
    """End the period at once. Its runs continue."""
    return service.stop_timetable(name, reason=body.reason)


@router.post("/{name}/suspend")
def suspend_timetable(
    service: Caller, name: str, body: Annotated[Suspend, Body(default_factory=Suspend)]
) -> TimetableDetail:
    return service.suspend_timetable(name, recursive=body.recursive, reason=body.reason)


@router.post("/{name}/resume")
def resume_timetable(service: Caller, name: str, body: OptionalReason) -> TimetableDetail:
    """Resume a timetable. The entries whose time came during the suspension start now."""
    return service.resume_timetable(name, reason=body.reason)


@router.patch("/{name}/entries/{entry}")
def change_entry(service: Caller, name: str, entry: str, body: ChangeEntry) -> EntryView:
    return service.set_timetable_entry(name, entry, **dict(body))


@router.post("/{name}/entries/{entry}/reset")
def reset_entry(service: Caller, name: str, entry: str, body: OptionalReason) -> EntryView:
    """Run an entry at once that was missed or skipped, or has ended."""
    return service.reset_timetable_entry(name, entry, reason=body.reason)


@router.post("/{name}/entries/{entry}/run")
def run_entry(service: Caller, name: str, entry: str, body: OptionalReason) -> EntryView:
    """Start an entry now, whatever its state, its calendar and its task's conditions."""
    return service.run_timetable_entry(name, entry, reason=body.reason)
