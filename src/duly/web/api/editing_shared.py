"""API routes with which the console's forms review, test and save calendars, channels and the like."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from duly.errors import BadValue, InvalidDefinition, NotFound, Refused
from duly.formats.export import dump_yaml
from duly.model.schedules.calendar import CalendarSpec
from duly.service.definitions.edit import read_one
from duly.service.definitions.edit_shared import SavedDefinition, SharedEditService, shared_kind
from duly.service.definitions.try_out import TestAnswer, TryOutService
from duly.service.facade import context_of
from duly.timing.business_days import regions_of
from duly.timing.relative_times import FIRST_YEAR, LAST_YEAR
from duly.web.api.definitions import show_definition
from duly.web.api.editing import FormCheck, YamlForm, error_details
from duly.web.auth import Caller
from duly.web.pages.calendar_days import days_of
from duly.web.pages.forms.field import parse
from duly.web.pages.forms.shared import FORMS

router = APIRouter(tags=["Editor"])


class DefinitionForm(YamlForm):
    """The contents of the form of a shared definition."""

    kind: str
    replaces: str | None = None
    """The name that it has now; null for a new one."""
    year: Annotated[int, Field(ge=FIRST_YEAR, le=LAST_YEAR)] | None = None
    """For the review of a calendar: the year whose closed days to list."""
    reason: str | None = None


class DefinitionCheck(FormCheck):
    """The result of reviewing a shared definition."""

    review: SavedDefinition | None = None
    closed_days: dict[date, tuple[str, str]] | None = None
    """For each: `holiday` or `closed`, and why."""


class Tested(BaseModel):
    """The result of testing a channel or a connection."""

    answers: list[TestAnswer]


@router.post("/editor/definition/review")
def review_definition(body: DefinitionForm, service: Caller) -> DefinitionCheck:
    """Return the definition as YAML and as fields, and what saving would change, or its `problems`."""
    service.actor.require("editor")
    service.actor.require_all_projects()
    kind, check = shared_kind(body.kind), DefinitionCheck()
    try:
        yaml = check.read(body, FORMS[kind])
        if kind == "calendar" and body.year:
            check.closed_days = _closed_days(yaml, body.year)
        editor = SharedEditService(context_of(service))
        check.review = editor.save_definition(kind, body.name, yaml, replaces=body.replaces, dry_run=True)
    except (BadValue, InvalidDefinition, NotFound, Refused) as error:
        check.problems = error_details(error, f"{kind}s.{body.name.strip()}")
    return check


@router.post("/editor/definition")
def save_definition(body: DefinitionForm, service: Caller) -> SavedDefinition:
    """Add, replace or rename one shared definition. A new one never replaces another."""
    service.actor.require("editor")
    yaml, editor = body.merged(FORMS[shared_kind(body.kind)]), SharedEditService(context_of(service))
    return editor.save_definition(body.kind, body.name, yaml, replaces=body.replaces, reason=body.reason)


@router.post("/editor/definition/test")
def try_definition(body: DefinitionForm, service: Caller) -> Tested:
    """Test a channel or a connection from this node, without saving it."""
    service.actor.require("editor")
    yaml = body.merged(FORMS[shared_kind(body.kind)])
    return Tested(answers=TryOutService(context_of(service)).try_out(body.kind, body.name, yaml))


@router.post("/connections/{name}/test")
def try_connection(service: Caller, name: str) -> Tested:
    """Connect to a saved connection's database from this node."""
    service.actor.require("editor")
    yaml = dump_yaml(show_definition(service, "connection", name).definition)
    return Tested(answers=TryOutService(context_of(service)).try_out("connection", name, yaml))


@router.get("/editor/regions")
def list_regions(service: Caller, country: str) -> dict[str, str]:
    """Return the names of a country's regions that have holidays of their own, by their codes."""
    service.actor.require("editor")
    return regions_of(country)


def _closed_days(yaml: str, year: int) -> dict[date, tuple[str, str]] | None:
    """These show before the calendar has a name, or an open day."""
    data = parse(yaml)
    if isinstance(data, dict) and data.get("weekdays") == [] and not data.get("open"):
        # An open day in a year that is not shown makes the calendar valid.
        yaml = dump_yaml({**data, "open": [f"{year - 1 if year > FIRST_YEAR else year + 1}-06-15"]})
    for entry in read_one("calendar", "unnamed", yaml).entries:
        assert isinstance(entry.spec, CalendarSpec)
        return {day.date: (day.kind, day.why) for month in days_of(entry.spec, year) for day in month if day.why}
    return None
