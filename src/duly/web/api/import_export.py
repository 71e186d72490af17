"""API routes that import a file's contents and export files to download."""

from base64 import b64decode
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from duly.errors import BadValue, NotFound
from duly.service.definitions.diff import Applied
from duly.web.api.common import ReasonBody, RunFilters
from duly.web.auth import Caller

router = APIRouter(tags=["definitions"])
_MEDIA_TYPES = {"yaml": "application/yaml", "json": "application/json", "csv": "text/csv"}
_FILE_RESPONSE: dict[int | str, dict[str, Any]] = {200: {"content": {kind: {} for kind in _MEDIA_TYPES.values()}}}


class Import(ReasonBody):
    """A file to import."""

    text: str
    base64: bool = False
    """`text` holds the file's bytes in Base64, as a file that is not UTF-8 needs."""
    format: str | None = None
    """yaml, json, toml, csv, crontab or system-crontab. By default the suffix of `name` decides."""
    name: str = Field(default="upload", max_length=255)
    """What messages call the file."""
    dry_run: bool = False
    overwrite: bool = False
    host: str | None = None
    """For a crontab: the machine on which its tasks run."""
    project: str | None = None
    """For a crontab: the project of its tasks."""
    prefix: str | None = None
    """For a crontab: the start of its tasks' names."""


@router.post("/import")
def import_definitions(service: Caller, body: Import) -> Applied:
    try:
        data = b64decode("".join(body.text.split()), validate=True) if body.base64 else body.text
    except ValueError:
        raise BadValue("The text is not Base64. Encode the file, or leave `base64` out.") from None
    options = body.model_dump(include={"dry_run", "overwrite", "reason", "host", "project", "prefix"})
    return service.import_text(data, body.format, body.name, **options)


@router.get("/export", response_class=Response, responses=_FILE_RESPONSE)
def export_definitions(
    service: Caller,
    task: Annotated[list[str], Query(default_factory=list)],
    text: str | None = None,
    state: str | None = None,
    project: str | None = None,
    category: str | None = None,
    format: Literal["yaml", "json", "csv"] = "yaml",
) -> Response:
    """Export each `task` and those that the filters of `/tasks` find, with their dependencies. By default all."""
    if text or state or project or category:
        found = service.tasks(text, state=state or None, project=project or None, category=category or None)
        task = [*task, *(each.name for each in found)]
        if not task:
            raise NotFound("No task matches these filters, so there is nothing to export.")
    return _download("tasks", format, service.export(*task, format=format))


@router.get("/export/runs", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def export_runs(service: Caller, filters: RunFilters, limit: int | None = None) -> Response:
    """Export the runs that `/runs` finds, as CSV."""
    return _download("runs", "csv", service.export_runs(**vars(filters), limit=limit))


def _download(stem: str, format: str, text: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{stem}.{format}"'}
    return Response(text, headers=headers, media_type=_MEDIA_TYPES[format])
