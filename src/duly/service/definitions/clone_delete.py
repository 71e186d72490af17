"""Copying and deleting definitions."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import chain

from duly.errors import BadValue, NotFound, Refused
from duly.model.bundle import MODELS, Bundle, Entry, Kind, Source
from duly.model.permissions import Visibility
from duly.model.validation.names import clean_name, did_you_mean
from duly.service.context import TopicService, one_of, storable
from duly.service.definitions.apply import apply_bundle, task_revision, write_review
from duly.service.definitions.diff import Applied, describe
from duly.service.definitions.limit_checks import require_admin_for_limits
from duly.service.definitions.other_uses import uses_outside_definitions
from duly.service.definitions.validate import ApplyOptions, Review
from duly.service.transactions import retried
from duly.store.admin.audit import AuditEvent
from duly.store.definitions import shared_definitions, tasks
from duly.store.runs import pending, runs
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.text import abridged, plural
from duly.transitions.definitions.remove import lock_queued_runs
from duly.transitions.definitions.save import SharedEdit, forget_progress
from duly.transitions.schedules.pause import pause_tasks

_MAX_NAMED = 20


class CloneDeleteService(TopicService):
    @retried
    def clone(self, task: str, new_name: str, *, reason: str | None = None) -> Applied:
        """Copy a task, paused. The copy has no history, and a watermark of its own from its `window.start`."""
        name = clean_name(new_name)
        with self.ctx.write("editor") as tx:
            tx.lock("definitions")
            row = self.ctx.task(tx, task)
            if row.registered:
                raise Refused(f"{row.name} runs only in the program that declares it. Declare the copy there.")
            if tasks.get(tx, name):
                raise Refused(f"The name {name!r} is taken. Choose another.")
            spec = task_revision(tx, row.name, row.revision or row.draft)
            if spec.schedule:
                spec = spec.changed(schedule={**spec.schedule.to_data(), "paused": False})
            forget_progress(tx, [name])  # what a pruned task of this name left behind
            bundle = Bundle(entries=[Entry("task", name, spec, Source("clone"))])
            options = ApplyOptions(draft=row.revision is None, paused=True)
            applied = apply_bundle(self.ctx, tx, bundle, options, reason=reason)
            events = [AuditEvent("clone", "task", name, row.project, f"from {row.name}")]
            if (row.revision or spec.schedule) and pause_tasks(
                tx, tx.now, [name], self.ctx.actor.name, "It is a new copy."
            ):
                events.append(AuditEvent("pause", "task", name, row.project, "a new copy"))
            self.ctx.audit_all(tx, events, reason)
        return applied

    @retried
    def delete(self, *names: str, kind: str = "task", dry_run: bool = False, reason: str | None = None) -> Applied:
        """Delete all of these or none. It is refused while something else depends on one, or a task is running.

        A task loses its watermark, backfills and queued runs. Its history stays until it is pruned.
        """
        chosen = one_of(kind, MODELS, "kind of definition")
        if not names:
            raise BadValue(f"Name the {chosen} to delete.")
        with self.ctx.write("editor", dry_run=dry_run) as tx:
            if not dry_run:
                tx.lock("definitions")
            if chosen == "task":
                review = Review(removed_tasks=self.ctx.tasks(tx, names, lock=not dry_run))
            else:
                review = Review(shared=self._removals(tx, chosen, names))
            rows: Sequence[TaskRecord | SharedEdit] = review.removed_tasks or review.shared
            gone = [row.name for row in rows]
            obstacles = self._dependents(tx, chosen, gone)
            if chosen == "task":
                if not dry_run:
                    lock_queued_runs(tx, gone)  # so that none starts after this check
                started = chain.from_iterable(pending.started(tx, gone, backfills=True).values())
                obstacles += _runs_in_the_way([run for run_id in sorted(started) if (run := runs.get(tx, run_id))])
            if obstacles:
                raise Refused("\n".join(obstacles))
            described = describe(tx, review, draft=False)
            warnings = [*_file_warnings(rows), *uses_outside_definitions(self.ctx, tx, chosen, gone)]
            if chosen == "task" and dry_run:  # a real one has cancelled most of a backlog by now
                warnings += _queued_run_warnings(tx, gone)
            if not dry_run:
                write_review(self.ctx, tx, review, draft=False)
                if chosen == "task":
                    forget_progress(tx, gone)
                events = [AuditEvent("remove", chosen, row.name, getattr(row, "project", None)) for row in rows]
                self.ctx.audit_all(tx, events, reason)
        return Applied(changes=described, unchanged=0, warnings=warnings, dry_run=dry_run)

    def _removals(self, tx: Tx, kind: Kind, names: Collection[str]) -> list[SharedEdit]:
        self.ctx.actor.require_all_projects(f"Deleting a {kind}")
        known = {row.name: row for row in shared_definitions.everything(tx) if row.kind == kind}
        wanted = dict.fromkeys(storable(name, "The name") for name in names)
        for name in wanted:
            if name not in known:
                raise NotFound(f"There is no {kind} {name!r}.{did_you_mean(name, list(known))}")
        removals = [SharedEdit(kind, name, None, known[name].written_by, known[name].body) for name in wanted]
        require_admin_for_limits(self.ctx.actor, removals)
        return removals

    def _dependents(self, tx: Tx, kind: Kind, names: Collection[str]) -> list[str]:
        """Return a message for each of these that another definition still uses."""
        gone = {(kind, name) for name in names}
        links = [it for it in shared_definitions.links_to(tx, kind, names) if (it.owner_kind, it.owner) not in gone]
        owners = tasks.named(tx, {link.owner for link in links if link.owner_kind == "task"})
        users: dict[str, set[str]] = defaultdict(set)
        for link in links:
            seen = self.ctx.actor.sees(owners[link.owner].project, link.owner) if link.owner_kind == "task" else None
            if seen or self.ctx.actor.projects is None:
                users[link.target].add(f"{link.owner_kind} {link.owner}")
            else:
                users[link.target].add(f"a {link.owner_kind} outside your projects")
        for name in names if kind == "project" else ():
            users[name].update(f"task {member}" for member in tasks.names(tx, Visibility(within=name)))
        message = "The {} {!r} cannot be deleted: it is used by {}. Change or delete that first."
        return [
            message.format(kind, name, abridged(sorted(by), _MAX_NAMED)) for name, by in sorted(users.items()) if by
        ]


def _queued_run_warnings(tx: Tx, names: Collection[str]) -> list[str]:
    counts: Counter[str] = Counter()
    for group in pending.placements(tx, names):
        counts[group.task] += group.total
    return [f"Deleting {name} cancels {plural(count, 'queued run')}." for name, count in sorted(counts.items())]


def _runs_in_the_way(started: Sequence[RunRecord]) -> list[str]:
    obstacles = []
    for run in started:
        if run.state == "running":
            obstacles.append(f"{run.task} is running. Wait for it, or stop it with `duly cancel {run.id}`.")
        elif run.options.undo_only:
            obstacles.append(f"{run.task} has not yet undone run {run.id}. Let a worker do that first.")
    return obstacles[:_MAX_NAMED]


def _file_warnings(rows: Sequence[TaskRecord | SharedEdit]) -> list[str]:
    """Warn of the task files that would bring these definitions back."""
    by_file: dict[str, list[str]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.name):
        if row.written_by.startswith("file:"):
            by_file[row.written_by.removeprefix("file:")].append(row.name)
    warning = "Remove {} from {} too, or the next apply will undo this."
    return [warning.format(abridged(names, _MAX_NAMED), file) for file, names in by_file.items()]
