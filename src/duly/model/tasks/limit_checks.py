"""Checks a task's definition against its project's limits. Saving does this, and so does the worker."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from duly.errors import BadValue
from duly.model.actions.spec import ActionSpec
from duly.model.actions.ssh import has_placeholder
from duly.model.bundle import KeyPath
from duly.model.secrets import REFERENCE, split_filter
from duly.model.tasks.projects import ProjectLimits
from duly.model.tasks.references import references
from duly.model.tasks.task import Task
from duly.model.validation.secret_keys import resolves_secrets

Violation = tuple[KeyPath, str]
"""A key of the task, and why its value is refused."""

_REDIRECTING_OPTIONS = ("hostname", "proxycommand")


def violations(task: Task, limits: ProjectLimits) -> list[Violation]:
    """Return all that the definition shows. What only a run can show, such as an item, is checked where it is used."""
    if limits.is_unreadable:
        return [(("project",), f"the definition of the project {limits.project} cannot be read. Apply it again")]
    return [(path, why) for path, why in _checks(task, limits) if why]


def check_limits(task: Task, limits: ProjectLimits) -> None:
    """Raise BadValue for the first violation."""
    for _, why in violations(task, limits):
        raise BadValue(why)


def check_subtasks(task: Task, subtasks: Mapping[str, Task], limits: Mapping[str, ProjectLimits]) -> None:
    """Raise BadValue unless all the tasks that run as steps of this one may."""
    for name, subtask in subtasks.items():
        if why := refuses_step(task.project, name, subtask.project, limits):
            raise BadValue(why)
        if task.project in limits:
            check_limits(subtask, limits[task.project])


def refuses_step(project: str, step: str, step_project: str, limits: Mapping[str, ProjectLimits]) -> str | None:
    """Return why a task of `step_project` cannot be a step in `project`: a run has one project's limits."""
    if project == step_project or not (project in limits or step_project in limits):
        return None
    return (
        f"the step {step!r} is a task of another project, and a project with limits shares no steps with others. "
        "Start it by an event instead"
    )


def _checks(task: Task, limits: ProjectLimits) -> Iterator[tuple[KeyPath, str | None]]:
    if task.host:
        yield ("host",), limits.refuses_host(task.host)
    if task.registered and limits.run_as:
        yield ("project",), _cannot_confine("a function that a program declares", limits, "Define it in a task file")
    for each in references(task):
        if each.kind == "connection":
            yield each.path, limits.refuses_connection(each.name)
    for path, action in _actions(task):
        for keys, why in _action_checks(action, limits):
            yield (*path, *keys), why
    for path, text in _texts(task.to_data(), ()):
        for found in REFERENCE.finditer(text) if resolves_secrets(("tasks", "", *path)) else ():
            if found[1] == "env":
                yield path, limits.refuses_variable(split_filter(found[2])[0])
            elif found[1] and (file := PurePosixPath(task.folder or "", split_filter(found[2])[0])).is_absolute():
                yield path, None if "~" in found[2] else limits.refuses_file(str(file))


def _action_checks(action: ActionSpec, limits: ProjectLimits) -> Iterator[tuple[KeyPath, str | None]]:
    yield ("user",), limits.refuses_user(action.user)
    if limits.run_as and action.isolation != "process":
        yield ("isolation",), _cannot_confine("a function in the worker's process", limits, "Leave 'isolation' out")
    if action.ssh and limits.hosts is not None:
        if not has_placeholder(action.ssh.host):
            yield ("ssh", "host"), limits.refuses_host(action.ssh.host.rpartition("@")[2])
        for name in action.ssh.options:
            if name.lower() in _REDIRECTING_OPTIONS:
                why = f"{name} could lead to a machine outside the hosts of the project {limits.project}"
                yield ("ssh", "options", name), f"{why}. Put it in the ssh config instead"


def _cannot_confine(what: str, limits: ProjectLimits, fix: str) -> str:
    return f"the project {limits.project} runs as {limits.run_as}, which {what} cannot. {fix}"


def _actions(task: Task) -> Iterator[tuple[KeyPath, ActionSpec]]:
    for path, work in [((), task), *((("steps", index), step) for index, step in enumerate(task.steps))]:
        yield path, work
        if work.undo:
            yield (*path, "undo"), work.undo


def _texts(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    """Yield the texts within a JSON value that may hold a reference."""
    if isinstance(value, str) and "${" in value:
        yield path, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(inner, (*path, key))
