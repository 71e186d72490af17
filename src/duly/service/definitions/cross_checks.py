"""Checks that span definitions: unknown names, removals of what is used, cycles, and packages that cannot work."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from duly.errors import Problem
from duly.model.bundle import Bundle, Kind
from duly.model.permissions import Actor
from duly.model.settings import Settings
from duly.model.tasks.atomic import why_not_atomic
from duly.model.tasks.nesting import passed_nesting_limit
from duly.model.tasks.references import Reference, references
from duly.model.tasks.step_paths import misplaced_approvals
from duly.model.tasks.task import Task
from duly.model.validation.names import did_you_mean
from duly.service.admin.unknown_workers import KnownWorkers
from duly.service.definitions.hidden_tasks import OUTSIDE, hidden_tasks
from duly.service.definitions.input_checks import input_problems
from duly.service.definitions.window_checks import WindowChecks
from duly.store import nodes
from duly.store.definitions import revisions, shared_definitions, tasks
from duly.store.transaction import Tx
from duly.text import abridged
from duly.transitions.definitions import catalog
from duly.transitions.definitions.save import SharedEdit, TaskEdit
from duly.transitions.runs import left_behind, routing

_MAX_HINTS = 50  # each is compared with every name


class CrossChecks:
    """Checks the edits against each other and the store. `run` fills `problems` and `warnings`.

    A task that the caller may not see counts as unknown, and no message names one.
    """

    def __init__(
        self,
        tx: Tx,
        actor: Actor,
        bundle: Bundle,
        stored: Collection[tuple[str, str]],
        shared: Sequence[SharedEdit],
        edits: Sequence[TaskEdit],
    ) -> None:
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self._tx = tx
        self._actor = actor
        self._hidden = hidden_tasks(tx, actor)
        self._bundle = bundle
        self._stored = stored
        self._shared = shared
        self._edits = edits
        self._entries = {(entry.kind, entry.name): entry for entry in bundle.entries}
        changed: list[tuple[str, str]] = [("task", edit.name) for edit in edits]
        changed += [(edit.kind, edit.name) for edit in shared if edit.spec]
        self._changed = set(changed)
        entries = (entry for key, entry in self._entries.items() if key in self._changed)
        self._references = [(entry, each) for entry in entries for each in references(entry.spec)]

    def run(self, removed_tasks: Collection[str], settings: Settings) -> None:
        removed = {("task", name) for name in removed_tasks}
        removed |= {(edit.kind, edit.name) for edit in self._shared if edit.spec is None}
        self._check_names(removed)
        self._references = [pair for pair in self._references if not self._is_hidden(pair[1].kind, pair[1].name)]
        self._check_removals(removed)
        self._check_workers(settings)
        self._check_queued_runs()
        self._check_cycles("event", "set each other off", removed)
        self._check_cycles("follows", "follow each other", removed)
        windows = WindowChecks(self._tx, self._entries, self._edits, removed_tasks, self._hidden)
        self.problems += windows.problems()
        self.warnings += windows.warnings()
        self.problems += input_problems(self._tx, self._actor, self._bundle, self._shared, self._edits, removed_tasks)
        if self._check_cycles("step", "are steps of each other", removed) and self._check_nesting(removed):
            self._check_packages()

    def _check_names(self, removed: set[tuple[str, str]]) -> None:
        outside = {each.name for _, each in self._references if each.kind == "task"} - self._hidden
        had = (
            shared_definitions.links_from(self._tx, "task", [edit.name for edit in self._edits]) if self._hidden else ()
        )
        already_named = {(link.owner, link.target_kind, link.target) for link in had}
        deployed = {("task", name) for name, row in tasks.named(self._tx, outside).items() if row.revision}
        known = {*self._entries, *self._bundle.broken, *self._stored, *deployed, ("channel", "default")} - removed
        for entry, each in self._references:
            if (each.kind, each.name) in known:
                continue
            hint = self._hint(each, known)
            if each.kind == "lock":
                message = f"the lock {each.name!r} is not defined, so it has a capacity of 1.{hint}"
                self.warnings.append(entry.problem(message, *each.path))
            elif (entry.name, each.kind, each.name) in already_named and self._is_hidden(each.kind, each.name):
                message = (
                    f"{each.name!r} is {OUTSIDE}. Remove it, or have someone with access to both make this change."
                )
                self.problems.append(entry.problem(message, *each.path))
            else:
                fix = hint or f" Define it under '{each.kind}s'."
                self.problems.append(entry.problem(f"unknown {each.kind} {each.name!r}.{fix}", *each.path))

    def _is_hidden(self, kind: str, name: str) -> bool:
        return name in self._hidden if kind == "task" else kind == "timetable" and self._actor.projects is not None

    def _hint(self, wanted: Reference, known: Collection[tuple[str, str]]) -> str:
        if len(self.problems) + len(self.warnings) > _MAX_HINTS:
            return ""
        return did_you_mean(wanted.name, [name for kind, name in known if kind == wanted.kind])

    def _check_workers(self, settings: Settings) -> None:
        """Warn once for each host or category that no worker has served."""
        placed: dict[tuple[str | None, str], list[str]] = defaultdict(list)
        for edit in self._edits:
            if not edit.task.external:
                placed[edit.task.host, edit.task.category].append(edit.name)
        if not placed:
            return
        workers = KnownWorkers(self._tx, settings)
        for (host, category), names in placed.items():
            if found := workers.unserved(host, category):
                message = f"no node has served {found.what}, so {abridged(names, 5)} will wait until one does."
                self.warnings.append(self._entries["task", names[0]].problem(message + found.hint, found.key))

    def _check_queued_runs(self) -> None:
        """Warn of queued runs that will keep waiting for the worker that a task had before."""
        moved = {
            edit.name: new
            for edit in self._edits
            if (old := edit.before)
            and (old.host, old.category, old.registered) != ((new := edit.task).host, new.category, new.registered)
        }
        found = left_behind.find(self._tx, moved)
        alive = nodes.alive(self._tx, self._tx.now) if found else ()
        for each in found:
            if not routing.eligible_workers(self._tx, alive, *each.runs.route, each.runs.project):
                message = f"{each.describe()}, and no live worker can take that. {left_behind.advice([each])}"
                self.warnings.append(self._entries["task", each.runs.task].problem(message))

    def _check_removals(self, removed: set[tuple[str, str]]) -> None:
        users: dict[tuple[str, str], list[str]] = defaultdict(list)
        for kind in {kind for kind, _ in removed}:
            for link in shared_definitions.links_to(self._tx, kind, [name for other, name in removed if other == kind]):
                if (owner := (link.owner_kind, link.owner)) not in removed and owner not in self._changed:
                    outside = f"a {link.owner_kind} outside your projects"
                    users[kind, link.target].append(outside if self._is_hidden(*owner) else " ".join(owner))
        for (kind, name), owners in sorted(users.items()):
            message = f"The {kind} {name!r} cannot be removed: {', '.join(sorted(set(owners))[:20])} depends on it."
            self.problems.append(Problem(f"{message} Change or remove that first."))

    def _edges(self, role: str, removed: Collection[tuple[str, str]] = ()) -> dict[str, set[str]]:
        edges: dict[str, set[str]] = defaultdict(set)
        for link in shared_definitions.links_between_tasks(self._tx, role):
            if ("task", link.owner) not in self._changed and ("task", link.owner) not in removed:
                edges[link.owner].add(link.target)
        for entry, each in self._references:
            if each.role == role:
                edges[entry.name].add(each.name)
        return edges

    def _check_cycles(self, role: str, relation: str, removed: Collection[tuple[str, str]]) -> bool:
        """Report a cycle among the links of this role. Returns whether there is none."""
        try:
            TopologicalSorter(self._edges(role, removed)).prepare()
        except CycleError as error:
            cycle: list[str] = error.args[1]
            entry, each = next(pair for pair in self._references if pair[0].name in cycle and pair[1].role == role)
            shown = [OUTSIDE if name in self._hidden else name for name in cycle]
            message = f"these tasks {relation} in a cycle: {' → '.join(shown)}. Remove one link."
            self.problems.append(entry.problem(message, *each.path))
            return False
        return True

    def _check_nesting(self, removed: Collection[tuple[str, str]]) -> bool:
        """Return whether the packages stay within the limits. Those stored past them may change, but not grow."""
        links = {(entry.name, each.name) for entry, each in self._references if each.role == "step"}
        stored = shared_definitions.links_between_tasks(self._tx, "step") if links else ()
        if links <= {(link.owner, link.target) for link in stored}:
            return True
        if passed := passed_nesting_limit(self._edges("step", removed)):
            self._report(*passed)
        return not passed

    def _check_packages(self) -> None:
        """Check the packages that change, and the stored ones that have a changing task as a step."""
        edges = self._edges("step")
        changing = {edit.name: edit.task for edit in self._edits}
        inside = {name: catalog.reachable(edges, name) for name in list(edges)}
        owners = {name for name, members in inside.items() if name in changing or members & changing.keys()}
        wanted = owners.union(*(inside[name] for name in owners)) - changing.keys()
        bodies = revisions.deployed(self._tx, wanted)
        known = {**{name: Task.model_validate(body.data()) for name, body in bodies.items()}, **changing}
        for name in [*changing, *(owners - changing.keys())]:
            members = inside.get(name, set())
            if name in changing and members & self._hidden:
                self._report(name, f"one of its steps runs {OUTSIDE}. Remove that step.")
            elif all(member in known for member in members):
                for message in _package_problems(known[name], {member: known[member] for member in members}):
                    self._report(name, message, is_hidden=bool(members & self._hidden))

    def _report(self, name: str, message: str, *path: str | int, kind: Kind = "task", is_hidden: bool = False) -> None:
        if is_hidden or self._is_hidden(kind, name):
            problem = Problem(f"This change would break a {kind} outside your projects. Ask an admin.")
        elif entry := self._entries.get((kind, name)):
            problem = entry.problem(message, *path)
        else:
            problem = Problem(message, ".".join(map(str, (f"{kind}s", name, *path))))
        if problem not in self.problems[-1:]:
            self.problems.append(problem)


def _package_problems(task: Task, bundled: Mapping[str, Task]) -> list[str]:
    problems = why_not_atomic(task, bundled) if task.atomic or bundled else []
    problems += misplaced_approvals(task, bundled)
    if not task.window and any(each.data_action and each.data_action.needs_window for each in task.actions()):
        problems.append("it reads or writes by window, and has none. Add 'window', such as window: {start: \"*-1d\"}.")
    for name, member in sorted(bundled.items()):
        if member.window and not task.window:
            problems.append(
                f"its step {name!r} reads by window, and a step gets the package's. Give this task a 'window'."
            )
        if member.window and task.window and (lost := set(member.window.follows) - {*task.window.follows, *bundled}):
            problems.append(
                f"its step {name!r} follows {min(lost)!r}, and a step gets the package's window. "
                "Add that task to 'follows' in this one's."
            )
        if member.external:
            problems.append(
                f"its step {name!r} runs elsewhere, so Duly cannot start it. Wait for it by an event instead."
            )
        if member.registered and not task.registered:
            problems.append(
                f"its step {name!r} runs only in the program that declares it. Start it by an event instead."
            )
    return problems
