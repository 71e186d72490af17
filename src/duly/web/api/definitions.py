"""API routes that apply, list and delete definitions. They take text: no route opens a file that the caller names."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from duly.errors import NotFound
from duly.formats.schema import json_schema
from duly.formats.task_files import Format
from duly.service.context import storable
from duly.service.definitions.apply import DefinitionService, Validated
from duly.service.definitions.diff import Applied
from duly.service.definitions.validate import ApplyOptions
from duly.service.facade import context_of
from duly.service.tasks.show import SharedDefinition
from duly.service.versions import current_version
from duly.timing.text import did_you_mean
from duly.web.api.common import Items, Paging, ReasonBody, RequestBody
from duly.web.auth import Caller

router = APIRouter(tags=["definitions"])


class TaskFile(RequestBody):
    """The text of a task file."""

    text: str
    format: Format = "yaml"
    vars: dict[str, Any] | None = None
    """Values for `${var:NAME}`. They win over the file's own."""


class Apply(TaskFile, ReasonBody):
    """A task file to apply."""

    dry_run: bool = False
    draft: bool = False
    overwrite: bool = False
    """Replace what a file, a program or an import wrote."""
    prune: bool = False
    """Remove everything else that was saved through the API or the console."""


class CurrentVersion(BaseModel):
    """What `If-Match` takes."""

    version: str


@router.post("/apply")
def apply(service: Caller, body: Apply) -> Applied:
    """Save the definitions in a task file's text: all or nothing."""
    options = ApplyOptions(draft=body.draft, prune=body.prune, overwrite=body.overwrite)
    definitions = DefinitionService(context_of(service))
    return definitions.apply_text(
        body.text, body.format, options, vars=body.vars, dry_run=body.dry_run, reason=body.reason
    )


@router.post("/validate")
def validate(service: Caller, body: TaskFile) -> Validated:
    return DefinitionService(context_of(service)).validate_text(body.text, body.format, body.vars)


@router.get("/schema")
def show_schema() -> dict[str, Any]:
    """Return the JSON Schema of task files."""
    return json_schema()


@router.get("/definitions")
def list_definitions(service: Caller, paging: Paging) -> Items[SharedDefinition]:
    """List calendars, connections, channels, locks, projects and timetables."""
    return paging.of(service.definitions())


@router.get("/definitions/{kind}")
def list_definitions_of_kind(service: Caller, kind: str, paging: Paging) -> Items[SharedDefinition]:
    return paging.of(service.definitions(kind))


@router.get("/definitions/{kind}/{name}")
def show_definition(service: Caller, kind: str, name: str) -> SharedDefinition:
    by_name = {each.name: each for each in service.definitions(kind)}
    if found := by_name.get(storable(name, "The name")):
        return found
    raise NotFound(f"There is no {kind} {name!r}.{did_you_mean(name, by_name)}")


@router.get("/versions/{kind}/{name}")
def show_version(service: Caller, kind: str, name: str) -> CurrentVersion:
    """Return the version of a task, a user or the like. Send it as `If-Match` with a change that depends on it."""
    return CurrentVersion(version=str(current_version(context_of(service), kind, name)))


@router.delete("/definitions/{kind}/{name}")
def delete_definition(
    service: Caller, kind: str, name: str, dry_run: bool = False, reason: str | None = None
) -> Applied:
    """Delete a definition. This is refused while something depends on it."""
    return service.delete(name, kind=kind, dry_run=dry_run, reason=reason)
