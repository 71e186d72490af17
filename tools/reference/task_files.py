"""Every key of a task file."""

from collections.abc import Iterator

from duly.formats.schema import json_schema
from duly.model.actions.spec import DATA_ACTIONS
from tools.reference import values
from tools.reference.markdown import code, link, table

# Each model's heading, in the order of the page. The actions of other packages are not among them.
_HEADINGS = {
    "Task": "task",
    "ActionSpec": "action",
    "InputSpec": "input",
    "Step": "step",
    "ApproveSpec": "approve",
    "ScheduleSpec": "schedule",
    "DailySpec": "daily",
    "WeeklySpec": "weekly",
    "MonthlySpec": "monthly",
    "EventSpec": "event",
    "FileSpec": "file",
    "WebhookSpec": "webhook",
    "ExternalSpec": "external",
    "Retries": "retries",
    "Condition": "condition",
    "LockUse": "use of a lock",
    "WindowSpec": "window",
    "ForEach": "for_each",
    "Notify": "notify",
    "Expect": "expect",
    "RuntimeRule": "runtime rule",
    "DurationRule": "duration rule",
    "SuccessRule": "success rule",
    "DeadlineRule": "deadline rule",
    "CountRule": "count rule",
    "SizeRule": "size rule",
    "Signature": "signature",
    "SshSpec": "ssh",
    **{options.__name__: key for key, options in DATA_ACTIONS.items()},
    "CsvOptions": "csv",
    "Defaults": "defaults",
    "CalendarSpec": "calendar",
    "ConnectionSpec": "connection",
    "ChannelSpec": "channel",
    "ReportSpec": "report",
    "LockSpec": "lock",
    "ProjectSpec": "project",
    "TimetableSpec": "timetable",
    "EntrySpec": "entry",
}
_WITH_AN_ACTION = ("Task", "Step")

_OPENING = """\
# Reference: task files

Every key that a task file may hold. [Task files](../guides/task-files.md) covers the formats, defaults and secrets, and
`duly schema` prints the same keys as a JSON Schema."""

_KINDS = [
    ("duration", "`90s`, `1h30m`, `2d`; a bare number is seconds"),
    ("moment", '`2027-01-05 06:30`, `2027-01-05T06:30:00+01:00`, or relative to now, as `"*-1d"`'),
    ("date, time of day", '`2027-12-24`, `"06:30"`'),
    ("zone", "An IANA name, such as `Europe/Berlin`"),
    ("size", "`512MB`, `2GiB`; a bare number is bytes"),
]


def blocks() -> Iterator[str]:
    schema = json_schema(plugins=False)
    models = schema["$defs"]
    yield _OPENING
    sections = {name: section for name, section in schema["properties"].items() if name != "$schema"}
    yield table(["Section", "Holds"], [(code(name), _holds(section)) for name, section in sections.items()])
    yield table(["Kind of value", "Is written as"], _KINDS)
    for name, heading in _HEADINGS.items():
        yield f"## {heading}"
        yield models[name]["description"]
        shared = models["ActionSpec"]["properties"] if name in _WITH_AN_ACTION else {}
        if shared:
            yield f"It takes the keys of an {_refer('ActionSpec')}, and these."
        yield table(["Key", "Value", "Default", "Meaning"], _rows(models[name], without=shared))


def _holds(section: values.Schema) -> str:
    each = section.get("additionalProperties")
    return f"For each name: {values.allowed(each, _refer)}" if each else values.allowed(section, _refer)


def _rows(model: values.Schema, without: values.Schema) -> Iterator[tuple[str, ...]]:
    for key, schema in model["properties"].items():
        if schema != without.get(key):
            default = "required" if key in model.get("required", ()) else values.default(schema)
            yield code(key), values.allowed(schema, _refer), default, schema["description"]


def _refer(model: str) -> str:
    return "any JSON" if model == "JsonValue" else link(_HEADINGS[model], _HEADINGS[model])
