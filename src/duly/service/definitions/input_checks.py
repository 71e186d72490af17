"""Checks that whatever starts a task by itself gives it the inputs that it needs: timetables, steps and reactions."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from duly.errors import BadValue, Problem
from duly.model.bundle import Bundle, Entry, KeyPath
from duly.model.permissions import Actor
from duly.model.tasks.inputs import read_inputs
from duly.model.tasks.task import Task
from duly.model.timetables.spec import TimetableSpec
from duly.model.validation.fields import Definition
from duly.store.definitions import revisions, shared_definitions, tasks
from duly.store.transaction import Tx
from duly.transitions.definitions import catalog
from duly.transitions.definitions.save import SharedEdit, TaskEdit

_Key = tuple[str, str]
"""A definition's kind and name."""


class _Start(NamedTuple):
    """A place in a definition that starts a task."""

    path: KeyPath
    task: str
    params: Mapping[str, Any]
    inherited: Collection[str] = ()
    """The parameters that a step gets from the run of its package."""


def input_problems(
    tx: Tx,
    actor: Actor,
    bundle: Bundle,
    shared: Sequence[SharedEdit],
    edits: Sequence[TaskEdit],
    removed: Collection[str],
) -> list[Problem]:
    """Check the starts in the definitions that change, and the stored starts of tasks that change."""
    owners: dict[_Key, Definition | None] = {(edit.kind, edit.name): edit.spec for edit in shared}
    owners |= {("task", edit.name): edit.task for edit in edits} | {("task", name): None for name in removed}
    targets = {edit.name: edit.task for edit in edits}
    owners = _stored_users(tx, [name for name, task in targets.items() if task.inputs]) | owners
    starts = [(key, start) for key, spec in owners.items() for start in _starts(spec)]
    if not starts:
        return []
    rows = tasks.named(tx, {start.task for _, start in starts} | {name for (_, name), _ in starts})
    hidden = {name for name, row in rows.items() if not actor.sees(row.project, name)}
    targets |= _deployed(tx, {start.task for _, start in starts} - targets.keys() - hidden)
    entries: dict[_Key, Entry] = {(entry.kind, entry.name): entry for entry in bundle.entries}
    problems = []
    for (kind, name), start in starts:
        if not ((task := targets.get(start.task)) and task.inputs):
            continue
        try:
            read_inputs(start.task, task.inputs, start.params, others=task.params, given_later=start.inherited)
        except BadValue as error:
            if name in hidden if kind == "task" else actor.projects is not None:
                problems.append(Problem(f"This change would break a {kind} outside your projects. Ask an admin."))
            elif entry := entries.get((kind, name)):
                problems.append(entry.problem(str(error), *start.path))
            else:
                problems.append(Problem(str(error), ".".join(map(str, (f"{kind}s", name, *start.path)))))
    return problems


def _stored_users(tx: Tx, names: Collection[str]) -> dict[_Key, Definition | None]:
    links = shared_definitions.links_to(tx, "task", names) if names else ()
    users: dict[_Key, Definition | None] = {
        ("timetable", it.owner): catalog.current(tx).timetables.get(it.owner) for it in links if it.owner_kind != "task"
    }
    owners = _deployed(tx, {link.owner for link in links if link.owner_kind == "task"})
    return users | {("task", name): task for name, task in owners.items()}


def _deployed(tx: Tx, names: Collection[str]) -> dict[str, Task]:
    return {name: Task.model_validate(body.data()) for name, body in revisions.deployed(tx, names).items()}


def _starts(spec: Definition | None) -> Iterator[_Start]:
    if isinstance(spec, TimetableSpec):
        for index, entry in enumerate(spec.entries):
            yield _Start(("entries", index), entry.task, entry.params)
            for name in entry.expect.tasks_to_run() if entry.expect else ():
                yield _Start(("entries", index, "expect"), name, {})
    elif isinstance(spec, Task):
        for index, step in enumerate(spec.steps):
            if step.task:
                sure = [name for name, each in spec.inputs.items() if each.required or each.default is not None]
                yield _Start(("steps", index), step.task, step.params, [*spec.params, *sure])
        for name in spec.expect.tasks_to_run() if spec.expect else ():
            yield _Start(("expect",), name, {})
