"""The table of actions, and the keys that say how one is run. Tasks, steps and undos all have these keys."""

import re
from collections.abc import Iterator
from operator import attrgetter
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import AfterValidator, Field, JsonValue, model_validator

from duly.errors import BadValue
from duly.model.actions.base import DataAction
from duly.model.actions.celery import CelerySpec
from duly.model.actions.command import Command as Command
from duly.model.actions.command import one_line, without_nul
from duly.model.actions.copy import CopySpec
from duly.model.actions.files import FilesSpec
from duly.model.actions.http import HttpSpec
from duly.model.actions.plugins import PluginCall, installed_actions
from duly.model.actions.sql import SqlSpec
from duly.model.actions.ssh import SshSpec
from duly.model.validation.fields import ANY_CASE, SCALAR_AS_TEXT, Definition, PositiveDuration, fields_by_key

_FUNCTION = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.<>]*")


def _check_function(text: str) -> str:
    if not _FUNCTION.fullmatch(text.strip()):
        raise BadValue(f"{text!r} does not name a function. Write module:function, as in 'reports.monthly:build'")
    return text.strip()


def _check_variable(name: str) -> str:
    if not name or "=" in name:
        raise BadValue(f"{name!r} cannot name a variable: it must not be empty or hold '='")
    return without_nul(name)


Function = Annotated[str, AfterValidator(_check_function)]
ProcessText = Annotated[str, AfterValidator(without_nul), SCALAR_AS_TEXT]
VariableName = Annotated[str, AfterValidator(_check_variable)]
Environment = dict[VariableName, ProcessText]
Params = dict[VariableName, JsonValue]


class ActionSpec(Definition):
    """Exactly one action, with the keys that say how it is run."""

    ACTION_FIELDS: ClassVar[tuple[str, ...]]
    """The fields of which exactly one must be given. It is set below the class."""

    command: Command | None = None
    """A shell command, or a list of a program and its arguments."""
    ssh: SshSpec | None = None
    """A command to run on another machine."""
    python: Function | None = None
    """A plain or async function, as `module:function`. It gets `params` as keywords, and a Context as `ctx`."""
    sql: SqlSpec | None = None
    """Statements to run on a connection."""
    copy_: CopySpec | None = Field(default=None, alias="copy")
    """Rows to copy from a table or query to a table or to files."""
    http: HttpSpec | None = None
    """A request to send."""
    files: FilesSpec | None = None
    """Files to copy, move, archive or delete."""
    celery: CelerySpec | None = None
    """A task to send to Celery workers."""
    plugin: PluginCall | None = None
    """An action from another Python package. You can also write the action's name as the key."""

    params: Params = Field(default_factory=dict)
    """Values for the action. A command gets each as `DULY_PARAM_<NAME>`."""
    env: Environment = Field(default_factory=dict)
    """Extra environment variables."""
    cwd: ProcessText | None = None
    """The working folder. By default the task file's folder."""
    stdin: str | None = None
    """Text for a command's standard input."""
    pipefail: bool | None = None
    """Fail a pipeline if any of its commands fails. By default only the last one counts."""
    user: ProcessText | None = None
    """The account that a command runs as. The worker must be root."""
    timeout: PositiveDuration | None = None
    """How long one attempt may take. Then its processes get SIGTERM, and SIGKILL after `kill_after`."""
    isolation: Annotated[Literal["process", "thread", "loop"], ANY_CASE] = "process"
    """Where a Python function runs: in a warm child process, a thread of the worker, or a program's event loop."""
    interpreter: ProcessText | None = None
    """The Python program, or the virtual environment, that runs the function."""
    setup: Function | None = None
    """A function that is called once in each process before the first job, such as `django:setup`."""

    @model_validator(mode="before")
    @classmethod
    def _accept_plugin_key(cls, data: Any) -> Any:
        """Rewrite `name: {options}` as `plugin: {name, options}`. Any other unknown key stays, to be refused."""
        if isinstance(data, dict) and "plugin" not in data:
            for key in data.keys() - fields_by_key(cls).keys():
                if key in installed_actions():
                    rest = {other: value for other, value in data.items() if other != key}
                    return {**rest, "plugin": {"name": key, "options": data[key] or {}}}
        return data

    @model_validator(mode="after")
    def _check_action(self) -> Self:
        given = [name.rstrip("_") for name in self.ACTION_FIELDS if getattr(self, name)]
        if not given:
            choices = ", ".join(name.rstrip("_") for name in self.ACTION_FIELDS if name != "plugin")
            raise BadValue(f"there is nothing to run. Give one of: {choices}")
        if len(given) > 1:
            raise BadValue(f"{' and '.join(given)} cannot be used together. Keep one, or make them steps")
        if errors := list(self._misplaced_keys(given[0])):
            raise BadValue("; ".join(errors))
        return self

    def _misplaced_keys(self, kind: str) -> Iterator[str]:
        """Yield an error for each key that does not apply to this kind of action."""
        if self.isolation == "thread":
            if kind != "python":
                yield "'isolation: thread' is for a python action only"
            if self.timeout or self.interpreter:
                key = "timeout" if self.timeout else "interpreter"
                yield f"a thread cannot have a {key}: it lives in the worker and cannot be killed. Drop one of the two"
        if self.isolation == "loop":
            if kind != "python" or not getattr(self, "registered", False):
                yield "'isolation: loop' is for an async function that a program declares with @scheduler.task"
            if self.interpreter:
                yield "a function on the program's loop cannot have another interpreter. Drop one of the two"
        if (self.stdin is not None or self.user) and kind not in ("command", "ssh", "steps", "task"):
            yield "'stdin' and 'user' are for a command only"
        if self.pipefail and kind not in ("command", "ssh", "steps", "task"):
            yield "'pipefail' is for a command only"
        if (self.interpreter or self.setup) and kind not in ("python", "steps", "task"):
            yield "'interpreter' and 'setup' are for a python action only"

    @property
    def data_action(self) -> DataAction | None:
        """The action's options, unless it is a command or a function."""
        return next(filter(None, _data_fields(self)), None)

    @property
    def may_move_rows(self) -> bool:
        """Whether the action can report rows that it has read or written."""
        return any((self.command, self.ssh, self.python, self.sql, self.copy_, self.plugin))

    def describe(self) -> str:
        """Return the action in a short line, which `list` shows as the pipeline."""
        if action := self.data_action or self.ssh:
            return action.describe()
        return one_line(self.command or self.python or "")


_DATA_FIELDS = {
    name: member
    for name, field in ActionSpec.model_fields.items()
    for member in get_args(field.annotation)
    if isinstance(member, type) and issubclass(member, DataAction)
}
_data_fields = attrgetter(*_DATA_FIELDS)
ActionSpec.ACTION_FIELDS = ("command", "ssh", "python", *_DATA_FIELDS)
DATA_ACTIONS = {name.rstrip("_"): options for name, options in _DATA_FIELDS.items()}
"""The class of each data action's options, by the key that users write."""
