"""The fields of the task form, and of a package's steps."""

from dataclasses import replace
from typing import Any

from duly.model.tasks.steps import Step
from duly.web.pages.forms.field import Field
from duly.web.pages.forms.form import Data, Form

ACTIONS = {
    "command": [
        Field("command", "Command", "code", "pg_dump --format custom --file shop.dump shop"),
        Field("user", "Run as"),
        Field("stdin", "Standard input", "code"),
        Field("pipefail", "Fail if any part of a pipeline fails", "flag", hint=""),
    ],
    "python": [
        Field("python", "Function", example="reports.monthly:build", wide=True),
        Field("isolation", "Isolation", "choice"),
        Field("interpreter", "Interpreter"),
        Field("setup", "Set-up function", wide=True),
    ],
    "ssh": [
        Field("ssh.host", "Remote host", example="web1"),
        Field("ssh.user", "Remote user"),
        Field("ssh.command", "Remote command", "code", "./backup.sh"),
        Field("ssh.port", "Port", "number", "22"),
        Field("ssh.identity_file", "Identity file"),
    ],
    "sql": [
        Field("sql.connection", "Connection", suggest="connection"),
        Field("sql.file", "File"),
        Field("sql.run", "Statements", "code", "delete from sessions where expires_at < :due_at"),
        Field("sql.expect", "Expect", "choice"),
        Field("sql.autocommit", "No transaction", "flag"),
    ],
    "copy": [
        Field("copy.from", "From", suggest="connection"),
        Field("copy.from_file", "From file", example="in/*.csv"),
        Field("copy.source", "Source table"),
        Field("copy.to", "To", suggest="connection"),
        Field("copy.target", "Target table"),
        Field("copy.time_column", "Time column"),
        Field("copy.cursor", "Cursor column"),
        Field("copy.new_columns", "New columns", "choice"),
        Field("copy.write", "Write", "choice"),
        Field("copy.key", "Key", "list"),
        Field("copy.file", "File"),
        Field("copy.query", "Query", "code"),
    ],
    "http": [
        Field("http.url", "URL", example="https://bi.example.com/refresh", wide=True),
        Field("http.method", "Method", "choice"),
        Field("http.accept", "Accept", "list", "2xx"),
        Field("http.headers", "Headers", "yaml", "Authorization: Bearer ${env:BI_TOKEN}"),
        Field("http.json", "JSON body", "yaml", "report: daily"),
    ],
    "files": [
        Field("files.action", "Do", "choice"),
        Field("files.folder", "Folder"),
        Field("files.glob", "Pattern", example="*.csv"),
        Field("files.older_than", "Older than", example="30d"),
        Field("files.to", "To", wide=True),
        Field("files.overwrite", "Overwrite", "flag"),
    ],
    "celery": [
        Field("celery.task", "Task"),
        Field("celery.queue", "Queue", example="celery"),
        Field("celery.broker", "Broker", suggest="connection"),
        Field("celery.backend", "Result backend", suggest="connection"),
    ],
    "steps": [
        Field("parallel", "Parallel steps", "number", "4"),
        Field("atomic", "All or nothing", "flag"),
    ],
    "external": [
        Field("external.within", "Must report within", example="10m"),
    ],
}
ACTION_LABELS = {action: action.upper() if action in ("ssh", "sql", "http") else action.title() for action in ACTIONS}
ABOUT = [
    Field("description", "Description", wide=True),
    Field("project", "Project", example="default", suggest="project"),
    Field("category", "Category", example="default", suggest="category"),
]
SECTIONS = {
    ("Inputs", "parameters, environment, folder"): [
        Field("params", "Parameters", "yaml", "region: south"),
        Field("inputs", "Asked for on starting", "yaml", "days: {type: integer, default: 7}"),
        Field("env", "Environment", "yaml", "LANG: C.UTF-8"),
        Field("cwd", "Working folder", wide=True),
    ],
    ("When it fails", "timeout, retries, alerts"): [
        Field("timeout", "Timeout", example="1h"),
        Field(
            "notify.to",
            "Alert channels",
            "list",
            "default",
            suggest="channel",
            hint="If this is blank, alerts go to the channel `default`.",
            shown_if="notify_nobody=",
        ),
        Field("notify_nobody", "Notify nobody", "flag", model=None, hint=""),
        Field("retries.count", "Retries", "number", "0"),
        Field("retries.delay", "First delay", example="10s"),
        Field("exit_codes", "Exit codes", "yaml", "24: warning"),
        Field("expect", "Expectations", "yaml", "success_every: 1h"),
    ],
    ("Data window", "read each row once"): [
        Field("window", "Keep a watermark", "flag"),
        Field("window.start", "First start", example="*"),
        Field("window.lag", "Lag", example="0s"),
        Field("window.max", "Longest window"),
        Field("window.align", "Align"),
        Field("window.follows", "Follows", "list"),
    ],
    ("Placement", "priority, host, locks"): [
        Field("priority", "Priority", "number", "0"),
        Field("host", "Host"),
        Field("concurrency", "Runs at a time", "number", "1"),
        Field("locks", "Locks", "list", wide=True, suggest="lock"),
    ],
}

_OF_STEPS = ACTIONS.keys() - {"steps", "external"}
# A row has no space for the help of each field.
_STEP_ACTIONS = {
    **{
        action: [replace(each, hint="") for each in fields] for action, fields in ACTIONS.items() if action in _OF_STEPS
    },
    "task": [Field("task", "Task", suggest="task", hint="")],
    "approve": [
        Field("approve.message", "Question", example="Send the payments of {business_date}?", wide=True, hint=""),
        Field("approve.by", "Who may answer", "list", "Any operator", hint=""),
        Field("approve.wait", "Longest wait", example="No limit", hint=""),
        Field("approve.not_starter", "Not the person who started the run", "flag", hint=""),
    ],
}
_LABELS = {**ACTION_LABELS, "task": "Another task", "approve": "Approval"}
STEP_LABELS = {action: _LABELS[action] for action in _STEP_ACTIONS}
_STEP = Form(
    [
        Field("name", "Name of the step", hint=""),
        Field(
            "needs",
            "Needs",
            "list",
            model=Step,
            hint="If no step has any, they run in order. Otherwise those with none start at once.",
        ),
        Field("continue_on_error", "Go on if it fails", "flag", hint=""),
    ],
    _STEP_ACTIONS,
    short_forms={"http": "url", "approve": "message"},
)


class TaskForm(Form):
    """An empty list of channels has a checkbox, since a blank box stands for the default channel."""

    def expand(self, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        notify = data.get("notify")
        return {**data, "notify_nobody": (notify.get("to") if isinstance(notify, dict) else notify) == []}

    def collapse(self, data: Data, changed: set[str]) -> Data:
        nobody = data.pop("notify_nobody", False)
        if "notify_nobody" in changed:
            notify = data["notify"] if isinstance(data.get("notify"), dict) else {}
            if nobody:
                notify["to"] = []
            elif notify.get("to") == []:
                del notify["to"]
            data["notify"] = notify
            if not notify:
                del data["notify"]
        return data


TASK = TaskForm(
    [each for group in (ABOUT, *SECTIONS.values()) for each in group],
    ACTIONS,
    {"steps": _STEP},
    {"retries": "count", "notify": "to", "http": "url"},
)
