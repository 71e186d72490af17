"""The dialogs that add, edit and delete calendars, channels, connections, locks, projects and timetables."""

from typing import Any

from fastapi import APIRouter, Request, Response

from duly.errors import NotFound
from duly.formats.export import as_written, dump_yaml
from duly.model.bundle import Kind
from duly.service.definitions.edit_shared import shared_kind
from duly.service.facade import Service
from duly.timing.business_days import countries
from duly.web.auth import Caller
from duly.web.pages.dialogs.common import Dialog
from duly.web.pages.forms.shared import FORMS
from duly.web.pages.suggestions import suggestions

router = APIRouter(prefix="/definitions/{kind}")
_NEW: dict[Kind, str] = {"calendar": "weekdays: [mon, tue, wed, thu, fri]\n"}


@router.get("/new")
def new_definition_dialog(request: Request, service: Caller, kind: str, name: str = "") -> Response:
    dialog, chosen = Dialog(request, "editor", everywhere=True), shared_kind(kind)
    if chosen == "channel" and not name and not service.definitions("channel"):
        name = "default"
    return dialog.render("definition", name=name, stored=None, **_form(service, chosen, _NEW.get(chosen, "")))


@router.get("/{name}/edit")
def edit_definition_dialog(request: Request, service: Caller, kind: str, name: str) -> Response:
    chosen = shared_kind(kind)
    dialog = Dialog(request, "editor", everywhere=True, **{str(chosen): name})
    for stored in service.definitions(chosen):
        if stored.name == name:
            written = stored.definition if chosen == "connection" else as_written(chosen, stored.definition)
            yaml = dump_yaml(written) if written else ""
            return dialog.render("definition", name=name, stored=stored, **_form(service, chosen, yaml))
    raise NotFound(f"There is no {chosen} {name!r}.")


@router.get("/{name}/delete")
def delete_definition_dialog(request: Request, service: Caller, kind: str, name: str) -> Response:
    chosen = shared_kind(kind)
    dialog = Dialog(request, "editor", everywhere=True, **{str(chosen): name})
    preview = dialog.preview(lambda: service.delete(name, kind=chosen, dry_run=True))
    return dialog.render("delete_definition", kind=chosen, name=name, preview=preview)


def _form(service: Service, kind: Kind, yaml: str) -> dict[str, Any]:
    form = FORMS[kind]
    return {
        "kind": kind,
        "form": form,
        "yaml": yaml,
        "values": form.values(yaml),
        "rows": form.rows(yaml),
        "names": suggestions(service) if kind == "timetable" else {},
        "countries": countries() if kind == "calendar" else {},
    }
