"""Checks of windows that depend on other tasks: `follows`, and where it is missing."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from duly.errors import Problem
from duly.model.bundle import Entry, KeyPath, Kind
from duly.model.tasks.task import Task
from duly.service.definitions.hidden_tasks import OUTSIDE
from duly.store.definitions import revisions, shared_definitions
from duly.store.runs import task_status
from duly.store.transaction import Tx
from duly.text import abridged, command_line, format_instant
from duly.timing.instants import iso
from duly.transitions.definitions.save import TaskEdit
from duly.transitions.runs import followers


class WindowChecks:
    """Checks the edited tasks, and the stored ones that an edit affects."""

    def __init__(
        self,
        tx: Tx,
        entries: Mapping[tuple[Kind, str], Entry],
        edits: Sequence[TaskEdit],
        removed: Collection[str],
        hidden: Collection[str],
    ) -> None:
        self._hidden = hidden
        self._tx, self._entries, self._edits = tx, entries, {edit.name: edit for edit in edits}
        self._known: dict[str, Task | None] = {edit.name: edit.task for edit in edits} | dict.fromkeys(removed)

    def problems(self) -> Iterator[Problem]:
        """Yield each `follows` that names a task with no window."""
        dropped = [name for name, edit in self._edits.items() if _had_window(edit) and not edit.task.window]
        for name in sorted({*self._edits, *self._users(dropped)}):
            for followed in self._follows(name):
                if followed in self._hidden or (other := self._task(followed)) is None or other.window:
                    continue
                if name in self._edits:
                    message = f"{followed!r} has no window, and so no watermark to follow. Give it a 'window'."
                    yield self._problem(name, message, ("window", "follows"))
                else:
                    follower = OUTSIDE if name in self._hidden else repr(name)
                    message = f"the window of {follower} follows this task, so it must keep its own. Change that first."
                    yield self._problem(followed, message, ())

    def warnings(self) -> Iterator[Problem]:
        windowed = {name for name, edit in self._edits.items() if edit.task.window}
        gained = {name for name in windowed if self._edits[name].before and not _had_window(self._edits[name])}
        for name in sorted(windowed):
            yield from self._read_ahead(self._edits[name])
        for name in sorted(windowed | self._all_users(gained)):
            if name not in self._hidden and (task := self._task(name)) and task.window:
                sources = self._windowed_sources(name) - self._all_followed(name)
                if sources and (name in windowed or sources & gained):
                    yield self._not_following(name, sorted(sources))

    def _not_following(self, name: str, sources: list[str]) -> Problem:
        names = [*self._follows(name), *sources]
        value = names[0] if len(names) == 1 else f"[{', '.join(names)}]"
        message = (
            f"it runs after {abridged(sources, 5)} has succeeded, but its window extends to now. While that task is "
            f"behind, this one would mark data as done that is not loaded yet. Add to its window: follows: {value}"
        )
        return self._problem(name, message, ("window",))

    def _read_ahead(self, edit: TaskEdit) -> Iterator[Problem]:
        """Warn if a task begins to follow one that it has overtaken already."""
        follows = set(self._follows(edit.name))
        if not (follows and edit.old_body and _had_window(edit)):
            return
        old = Task.model_validate(edit.old_body.data()).window
        limit = followers.limit_of(self._tx, follows.difference(old.follows if old else ()))
        if limit and task_status.watermarks(self._tx, [edit.name])[edit.name] > limit.watermark:
            message = (
                f"it has read further than {limit.task}, "
                f"which is at {format_instant(limit.watermark, edit.columns.timezone)}. "
                "To read the data in between again: "
                f"{command_line('watermark', edit.name, '--set', iso(limit.watermark))}"
            )
            yield self._problem(edit.name, message, ("window", "follows"))

    def _windowed_sources(self, name: str) -> set[str]:
        """Return the windowed tasks whose success this one waits for, also through tasks with no window."""
        found, seen, ahead = set(), {name}, [name]
        while ahead:
            for source in _awaited(self._task(ahead.pop())).difference(seen, self._hidden):
                seen.add(source)
                if (task := self._task(source)) and task.window:
                    found.add(source)
                else:
                    ahead.append(source)
        return found

    def _all_followed(self, name: str) -> set[str]:
        found: set[str] = set()
        ahead = {name}
        while ahead := {other for each in ahead for other in self._follows(each)} - found:
            found |= ahead
        return found

    def _all_users(self, names: set[str]) -> set[str]:
        found: set[str] = set()
        while names := self._users(names) - found:
            found |= names
        return found

    def _users(self, names: Collection[str]) -> set[str]:
        return shared_definitions.tasks_using(self._tx, "task", names) if names else set()

    def _follows(self, name: str) -> tuple[str, ...]:
        task = self._task(name)
        return task.window.follows if task and task.window else ()

    def _task(self, name: str) -> Task | None:
        """Return a task as it will be once the edits are saved."""
        if name not in self._known:
            body = revisions.deployed(self._tx, [name]).get(name)
            self._known[name] = Task.model_validate(body.data()) if body else None
        return self._known[name]

    def _problem(self, name: str, message: str, path: KeyPath) -> Problem:
        entry = self._entries.get(("task", name))
        return entry.problem(message, *path) if entry else Problem(message, f"tasks.{name}")


def _had_window(edit: TaskEdit) -> bool:
    return edit.before is not None and edit.before.windowed and edit.before.revision is not None


def _awaited(task: Task | None) -> set[str]:
    """Return the tasks whose success starts this one, or is its condition."""
    if task is None:
        return set()
    event = task.schedule.event if task.schedule else None
    names = event.tasks if event and event.type == "succeeded" else ()
    return {*names, *(condition.succeeded for condition in task.when if condition.succeeded)}
