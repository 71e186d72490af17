"""Checks a save against the limits of projects, and who may change those."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from duly.errors import Forbidden, Problem
from duly.model.bundle import Bundle
from duly.model.permissions import Actor, Visibility
from duly.model.tasks.limit_checks import refuses_step, violations
from duly.model.tasks.projects import ProjectLimits, ProjectSpec, changed_limits
from duly.model.tasks.task import Task
from duly.model.validation.names import did_you_mean
from duly.store import nodes
from duly.store.definitions import revisions, shared_definitions, tasks
from duly.store.transaction import Tx
from duly.text import abridged
from duly.timing.text import listed
from duly.transitions.definitions import catalog
from duly.transitions.definitions.save import SharedEdit, TaskEdit

_MAX_UNDEFINED = 50  # each is compared with every project's name


def require_admin_for_limits(actor: Actor, shared: Iterable[SharedEdit]) -> None:
    for edit in shared:
        if (keys := _changed_limits(edit)) and not (actor.can("admin") and actor.projects is None):
            what = f"{', '.join(map(repr, keys))} of the project {edit.name!r}"
            raise Forbidden(f"Only an admin of all projects can change {what}. Ask one.")


class LimitChecks:
    """`run` fills `problems` and `warnings`.

    A task that is being saved is refused. A stored one only gets a warning, so that it cannot hold up new limits.
    """

    def __init__(
        self, tx: Tx, actor: Actor, bundle: Bundle, shared: Sequence[SharedEdit], edits: Sequence[TaskEdit]
    ) -> None:
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self._tx, self._actor, self._shared = tx, actor, shared
        self._entries = {entry.name: entry for entry in bundle.entries if entry.kind == "task"}
        self._edits = {edit.name: edit.task for edit in edits}
        self._moved = [edit for edit in edits if not edit.before or edit.before.project != edit.task.project]
        self._changed = {edit.name: edit.spec for edit in shared if _changed_limits(edit)}
        self._limits = {name: each for name, each in catalog.current(tx).limits.items() if name not in self._changed}
        for name, spec in self._changed.items():
            if isinstance(spec, ProjectSpec) and (limits := ProjectLimits.of(name, spec)):
                self._limits[name] = limits
        self._failing: dict[str, list[str]] = defaultdict(list)

    def run(self, removed_tasks: Collection[str]) -> None:
        require_admin_for_limits(self._actor, self._shared)
        self._check_removals(removed_tasks)
        self._check_undefined()
        if not self._limits:
            return
        members = tasks.names(self._tx, Visibility(frozenset(self._changed))) if self._changed else ()
        bodies = revisions.deployed(self._tx, {*members} - {*removed_tasks, *self._edits})
        stored = {name: Task.model_validate(body.data()) for name, body in bodies.items()}
        for name, task in {**stored, **self._edits}.items():
            for path, why in violations(task, limits) if (limits := self._limits.get(task.project)) else ():
                self._report(name, why, *path)
        self._check_steps(removed_tasks)
        self._check_workers({**stored, **self._edits})
        for why, names in self._failing.items():
            self.warnings.append(Problem(f"The runs of {abridged(sorted(names), 10)} will fail: {why}."))

    def _check_removals(self, removed_tasks: Collection[str]) -> None:
        """Refuse to prune a project whose limits tasks still have. Of one without limits, only warn."""
        for edit in self._shared:
            if edit.kind != "project" or edit.spec is not None:
                continue
            members = {*tasks.names(self._tx, Visibility(within=edit.name))} - {*removed_tasks, *self._edits}
            members |= {name for name, task in self._edits.items() if task.project == edit.name}
            names = abridged(sorted(members), 10)
            if members and (keys := _changed_limits(edit)):
                message = f"The project {edit.name!r} cannot be removed: {names} would run without its {listed(keys)}."
                self.problems.append(Problem(f"{message} Move or remove its tasks, or remove those keys first."))
            elif members:
                self.warnings.append(Problem(f"The project {edit.name!r} loses its settings, and still has {names}."))

    def _check_undefined(self) -> None:
        """Warn of tasks that enter an undefined project, if others have limits or its name looks misspelt."""
        entering = {edit.task.project: edit.name for edit in reversed(self._moved) if edit.task.project != "default"}
        if not entering:
            return
        defined = {row.name for row in shared_definitions.everything(self._tx) if row.kind == "project"}
        defined |= {edit.name for edit in self._shared if edit.kind == "project"}
        visible = sorted(filter(self._actor.sees, defined))
        for project in sorted(entering.keys() - defined)[:_MAX_UNDEFINED]:
            if (hint := did_you_mean(project, visible)) or any(map(self._actor.sees, self._limits)):
                message = f"the project {project!r} is not defined, so its tasks have no limits, such as 'run_as'."
                fix = hint or " If that is right, add it under 'projects'."
                self.warnings.append(self._entries[entering[project]].problem(message + fix, "project"))

    def _check_workers(self, saved: Mapping[str, Task]) -> None:
        """Warn of tasks without a `host` whose project's `hosts` have had no worker."""
        unplaced: dict[ProjectLimits, list[str]] = defaultdict(list)
        for name, task in saved.items():
            if (
                (limits := self._limits.get(task.project))
                and limits.hosts is not None
                and not (task.host or task.external)
            ):
                unplaced[limits].append(name)
        machines = {node.host for node in nodes.past_and_present_workers(self._tx)} if unplaced else ()
        for limits, names in unplaced.items():
            if machines and all(map(limits.refuses_host, machines)):
                message = f"No worker has served on the hosts of the project {limits.project}"
                self.warnings.append(Problem(f"{message}, so {abridged(sorted(names), 5)} will wait until one does."))

    def _check_steps(self, removed_tasks: Collection[str]) -> None:
        stored = shared_definitions.links_between_tasks(self._tx, "step")
        links = {
            (it.owner, it.target) for it in stored if it.owner not in self._edits and it.owner not in removed_tasks
        }
        links |= {(name, step.task) for name, task in self._edits.items() for step in task.steps if step.task}
        rows = tasks.named(self._tx, {name for link in links for name in link})
        projects = {name: row.project for name, row in rows.items()}
        seen = {name for name, project in projects.items() if self._actor.sees(project, name)} | self._edits.keys()
        projects |= {name: task.project for name, task in self._edits.items()}
        for owner, step in sorted(links):
            if step not in seen:  # it is reported as unknown
                continue
            if not (why := refuses_step(projects[owner], step, projects[step], self._limits)):
                continue
            if owner in self._edits or {projects[owner], projects[step]} & self._changed.keys():
                self._report(owner, why, "steps")
            elif step in self._edits and step in rows and rows[step].project != projects[step]:
                named = f"the task {owner!r}" if owner in seen else "a task outside your projects"
                message = f"it is a step of {named}, and a project with limits shares no steps with others"
                self._report(step, f"{message}. Remove that step first", "project")

    def _report(self, name: str, why: str, *path: str | int) -> None:
        if name in self._entries:
            if (problem := self._entries[name].problem(f"{why}.", *path)) not in self.problems[-1:]:
                self.problems.append(problem)
        elif name not in self._failing[why][-1:]:
            self._failing[why].append(name)


def _changed_limits(edit: SharedEdit) -> list[str]:
    new = edit.spec.to_data() if edit.spec else None
    return list(changed_limits(edit.old_data, new)) if edit.kind == "project" else []
