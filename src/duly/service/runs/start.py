"""Queueing runs by hand or from a program: one or many, now or later, and at most one for each key."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from datetime import date, timedelta
from typing import Any, NamedTuple, Self, TypedDict

from duly.errors import BadValue, Forbidden, Refused
from duly.execution import tracing
from duly.model.runs.blockers import Blocker
from duly.model.runs.options import NO_OPTIONS, RunOptions
from duly.model.tasks.task import Task
from duly.service.context import ServiceContext, TopicService, When, business_date_of, instant, storable
from duly.service.runs.arguments import as_mapping, checked_key, params_json
from duly.service.runs.parameters import ParameterCheck
from duly.service.runs.queries import RunView
from duly.service.runs.start_checks import named_file, refuse_external
from duly.service.transactions import retried, retry
from duly.service.views import Instant, View
from duly.store.definitions import revisions, tasks
from duly.store.definitions.revisions import RevisionBody
from duly.store.definitions.tasks import RunTemplate
from duly.store.runs import keys
from duly.store.runs.new_runs import OptionalRunFields, RunTrigger
from duly.store.tables.base import to_json
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.text import format_instant, plural
from duly.timing.instants import Micros, from_micros
from duly.timing.text import did_you_mean, shown
from duly.transitions.definitions import catalog
from duly.transitions.definitions.save import StoredSchedule, task_columns
from duly.transitions.runs import by_hand
from duly.transitions.runs.by_hand import NewRun
from duly.transitions.runs.enqueue import with_subtasks

log = logging.getLogger(__name__)

MAX_RUNS = 100_000
"""The most that `run_many` takes, since they are one transaction."""
_MAX_WARNINGS = 10


class StartedRun(RunView):
    """A run that was just queued."""

    notes: list[str]
    """What the caller may not expect."""
    created: bool = True
    """False if a pending run had the key. This is that run."""


class QueuedRun(View):
    """One of many runs that were queued together."""

    id: int
    key: str | None
    due_at: Instant
    created: bool
    """False if a pending run had the key. This is that run."""


class RunKeys(TypedDict, total=False):
    """One of the runs of `run_many`."""

    params: Mapping[str, Any] | None
    due: When | timedelta | None
    key: str | None
    business_date: date | str | None


class StartService(TopicService):
    @retried
    def run(
        self,
        task: str,
        *,
        params: Mapping[str, Any] | None = None,
        due: When | timedelta | None = None,
        force: bool = False,
        draft: bool = False,
        business_date: date | str | None = None,
        key: str | None = None,
        replace: bool = False,
        connection: object = None,
    ) -> StartedRun:
        """Queue a run. `due` is the due time that the job sees, or a delay; one in the future is waited for.

        While a run with that `key` is pending, this returns it and makes no other; `replace` moves a queued one.
        With `connection`, the run commits or rolls back with the application's own transaction.
        `force` bypasses conditions, locks and overlap, but never overlaps a task that has a window.
        `business_date` is the day whose work it does, and passes to the runs that its events start.
        """
        wanted = RunKeys(params=params, due=due, key=key, business_date=business_date)
        with self.ctx.write("editor" if draft else "starter", connection=connection) as tx:
            return start_run(self.ctx, tx, task, wanted, force=force, draft=draft, replace=replace)

    def run_many(
        self,
        task: str,
        runs: Iterable[RunKeys | Mapping[str, Any]],
        *,
        replace: bool = False,
        connection: object = None,
    ) -> list[QueuedRun]:
        """Queue up to 100,000 runs of a task, all or none. Each is a mapping of `run`'s `params`, `due` and `key`."""
        wanted = _listed(runs)

        def queue() -> list[QueuedRun]:
            with self.ctx.write("operator", connection=connection) as tx:
                starter = _Starter(self.ctx, tx, task, force=False, draft=False)
                # The application may continue after a refusal, and commit.
                with nullcontext() if connection is None else tx.savepoint():
                    return starter.start_many(wanted, replace)

        return retry(self.ctx.store, queue)


def start_run(
    ctx: ServiceContext, tx: Tx, task: str, wanted: RunKeys, *, force: bool, draft: bool, replace: bool = False
) -> StartedRun:
    """Enqueue a run by hand within the caller's transaction, and audit that."""
    options = {"force": force, "replace": replace, **wanted, "params": None}
    if not ctx.actor.can("operator") and (used := [name for name, it in options.items() if it not in (None, False)]):
        raise Forbidden(f"`{used[0]}` needs the role operator, and {ctx.actor.name} is a starter. Leave it out.")
    return _Starter(ctx, tx, task, force=force, draft=draft).start_one(wanted, replace)


def deployed_template(row: TaskRecord) -> RunTemplate:
    if row.revision is None:
        raise Refused(f"{row.name} is only a draft. Try it with --draft, or run: duly deploy {row.name}")
    return tasks.run_template(row)


class _Target(NamedTuple):
    """The revision that new runs are pinned to."""

    template: RunTemplate
    body: RevisionBody
    windowed: bool
    pins: Mapping[str, int] | None = None
    """The revisions of the tasks that are its steps."""

    @classmethod
    def draft_of(cls, ctx: ServiceContext, tx: Tx, row: TaskRecord) -> Self:
        body = revisions.drafts(tx, [row.name]).get(row.name)
        if body is None or row.draft is None:
            raise Refused(f"{row.name} has no draft. Save one with `duly apply --draft`, or run it without --draft.")
        task = Task.model_validate(body.data())
        columns = task_columns(task, StoredSchedule(), task.timezone or row.timezone)
        pins: dict[str, int] = {}
        for member in ctx.tasks(tx, [step.task for step in task.steps if step.task]):
            template, options = with_subtasks(tx, deployed_template(member), NO_OPTIONS)
            pins |= {**(options.subtask_revisions or {}), member.name: template.revision}
        return cls(tasks.template_of(row.name, row.draft, columns), body, columns.windowed, pins)


class _Starter:
    """Checks and queues runs of one task, within one transaction."""

    def __init__(self, ctx: ServiceContext, tx: Tx, task: str, *, force: bool, draft: bool) -> None:
        self._ctx, self._tx, self._force, self._draft = ctx, tx, force, draft
        found = revisions.task_with_body(tx, storable(task, "The task's name"))
        if found:
            catalog.at_generation(tx, found.generation)
        self._row = row = ctx.visible(tx, task, found.task if found else None)
        if draft:
            target = _Target.draft_of(ctx, tx, row)
        else:
            template = deployed_template(row)
            assert found is not None
            target = _Target(template, found.body, row.windowed)
        written = target.body.data() if draft else {}
        refuse_external(row.name, "external" in written if draft else bool(row.report_within))
        self._needs_file = "file" in written.get("schedule", {}) if draft else row.kind == "file"
        options = RunOptions(
            started_by=ctx.actor.name, subtask_revisions=target.pins, traceparent=tracing.traceparent()
        )
        template, self._options = with_subtasks(tx, target.template, options)
        self._template = template._replace(serial=target.windowed, required_locks=None) if force else template
        self._windowed = target.windowed
        pins = self._options.subtask_revisions
        self._parameters = ParameterCheck(tx, ctx.actor, row.name, target.body, pins, has_file=self._needs_file)
        self._options_json: dict[tuple[bool, bool, str | None], str | None] = {}

    def start_one(self, wanted: RunKeys, replace: bool) -> StartedRun:
        tx, key = self._tx, checked_key(wanted.get("key"), replace)
        notes: list[str] = []
        while True:
            earlier = self._pending([key], lock=True).get(key) if replace and key else None
            new = self._new_run(wanted, key, earlier)
            if earlier and by_hand.can_move(earlier):
                by_hand.move(tx, self._template, {earlier.id: new})
                run, created = self._ctx.run(tx, earlier.id), False
                self._audit(f"run {run.id}, moved")
                due = format_instant(run.due_at, self._row.timezone)
                change = "is still due at" if wanted.get("due") is None else "was moved to"
                notes.append(f"Run {run.id} has the key {key!r}, and {change} {due}.")
            elif earlier and not by_hand.make_way(tx, tx.now, earlier):
                run, created = earlier, False
                notes.append(f"Run {run.id} has the key {key!r} and is running, so it was not replaced.")
            elif added := by_hand.add_one(tx, self._template, new, self._ctx.actor.name):
                run, created = added, True
                notes += self._surprises(wanted)
            elif key and not replace and (earlier := self._pending([key]).get(key)):
                run, created = earlier, False
                notes.append(f"Run {run.id} has the key {key!r} and is still {run.state}, so no other was queued.")
            else:
                continue  # the run that had the key has come or gone meanwhile
            return StartedRun.from_run(run, notes=[*self._warn(), *notes], created=created)

    def start_many(self, wanted: Sequence[RunKeys], replace: bool) -> list[QueuedRun]:
        tx, place = self._tx, 0
        tx.allow_time_for(len(wanted))
        try:
            all_keys = [checked_key(wanted[place := at].get("key"), replace) for at in range(len(wanted))]
            earlier = self._pending(list(filter(None, all_keys)), lock=True) if replace else {}
            wanted = _accumulated(wanted, all_keys) if replace else wanted
            new = [self._new_run(wanted[place := at], key, earlier.get(key or "")) for at, key in enumerate(all_keys)]
        except BadValue as error:
            raise BadValue(f"runs[{place}]: {error} No run was queued.") from None
        # As with one call after another: of those that share a key the first counts, or with `replace` the last.
        slots: list[str | int] = [at if key is None else key for at, key in enumerate(all_keys)]
        left = dict(zip(slots, new, strict=True))
        if not replace:
            left |= zip(reversed(slots), reversed(new), strict=True)
        found: dict[str | int, tuple[int, Micros]] = {}
        created: set[str | int] = set()
        moved: dict[int, NewRun] = {}
        while left:
            for taken, run in earlier.items():
                if replace and by_hand.can_move(run):
                    moved[run.id] = left.pop(taken)
                    found[taken] = run.id, moved[run.id].trigger.due_at
                elif not (replace and by_hand.make_way(tx, tx.now, run)):
                    found[taken] = run.id, run.due_at
                    del left[taken]
            for slot, run_id in zip(list(left), by_hand.add_many(tx, self._template, list(left.values())), strict=True):
                if run_id:
                    found[slot] = run_id, left.pop(slot).trigger.due_at
                    created.add(slot)
            earlier = self._pending(list(map(str, left)), lock=replace)
        by_hand.move(tx, self._template, moved)
        if created or moved:
            self._audit(plural(len(created), "run") + (f", and {len(moved):,} moved" if moved else ""))
        self._warn()
        queued = []
        for slot, key in zip(slots, all_keys, strict=True):
            run_id, due_at = found[slot]
            queued.append(QueuedRun(id=run_id, key=key, due_at=from_micros(due_at), created=slot in created))
            created.discard(slot)
        return queued

    def _new_run(self, wanted: RunKeys, key: str | None, replaced: RunRecord | None) -> NewRun:
        now, params, due, day = self._tx.now, wanted.get("params"), wanted.get("due"), wanted.get("business_date")
        if params and not isinstance(params, Mapping):
            params = as_mapping(params)
        if params is None and replaced:
            params = replaced.params
        text = params_json(params := self._parameters.check(params))
        item = named_file(self._row.name, params) if self._needs_file else None
        due_at = now if due is None else instant(due, now, self._row.timezone)
        if due is None and replaced and by_hand.can_move(replaced):
            due_at = replaced.due_at
        fixed_date = None if day is None else business_date_of(day, now, self._template.timezone)
        if day is None and replaced and replaced.options.fixed_date:
            fixed_date = replaced.business_date
        trigger = RunTrigger("hand", None, max(due_at, now), due_at, due_at, False, fixed_date)
        # Parameters stay text, or an operator could read any secret by naming it.
        if (flags := (bool(text), bool(fixed_date), item)) not in self._options_json:
            options = self._options._replace(literal_params=flags[0], fixed_date=flags[1], item=item)
            self._options_json[flags] = to_json(options.to_data())
        optional = OptionalRunFields(
            not_before=due_at if due_at > now else None,
            blocked_by=Blocker.DUE if due_at > now else None,
            params=text,
            force=self._force,
            draft=self._draft,
            options=self._options_json[flags],
            key=key,
        )
        return NewRun(trigger, optional)

    def _pending(self, wanted: list[str], *, lock: bool = False) -> dict[str, RunRecord]:
        found = keys.pending(self._tx, wanted, lock_queued=lock)
        for key, run in found.items():
            if run.task != self._row.name:
                holder = (
                    f"run {run.id} of {run.task}"
                    if self._ctx.actor.sees(run.project, run.task)
                    else "a run of another task"
                )
                raise Refused(f"The key {key!r} belongs to {holder}. All tasks share their keys: add the task's name.")
        return {key: run for key, run in found.items() if not by_hand.free_key(self._tx, run)}

    def _audit(self, detail: str) -> None:
        self._ctx.audit(self._tx, "run", "task", self._row.name, self._row.project, detail)

    def _warn(self) -> list[str]:
        warnings = list(self._parameters.warnings)[:_MAX_WARNINGS]
        for text in warnings:
            log.warning("%s", text)
        return warnings

    def _surprises(self, wanted: RunKeys) -> list[str]:
        row, notes = self._row, []
        if self._windowed and wanted.get("business_date") is not None:
            notes.append(
                f"{row.name} still reads from its watermark on. To read an earlier day again, use `duly backfill`."
            )
        if row.kind == "once" and row.next_run:
            notes.append(f"{row.name} will still run at its own time, {format_instant(row.next_run, row.timezone)}.")
        if self._is_held():
            notes.append(f"The pause of {row.name} holds all its runs, so this one cannot start before that ends.")
        if row.draft and not self._draft:
            notes.append(f"This runs the deployed revision {row.revision}. Pass --draft to try the draft.")
        return notes

    def _is_held(self) -> bool:
        timed = catalog.current(self._tx).timed_pauses.get(self._row.name, ())
        holds_all = self._row.pause_holds_all or any(it.holds_all and it.covers(self._tx.now) for it in timed)
        return holds_all and (self._windowed or not self._force)


def _accumulated(wanted: Sequence[RunKeys], all_keys: Sequence[str | None]) -> list[RunKeys]:
    """Give each run what it leaves out and an earlier one with its key has, as one `replace` after another would."""
    latest: dict[str | None, Any] = {}
    filled: list[RunKeys] = []
    for each, key in zip(wanted, all_keys, strict=True):
        before = latest.get(key) if key else None
        latest[key] = {**before, **{name: it for name, it in each.items() if it is not None}} if before else each
        filled.append(latest[key])
    return filled


def _listed(runs: Iterable[Any]) -> list[RunKeys]:
    known = RunKeys.__annotations__.keys()
    listed: list[Any] = []
    for place, each in enumerate(runs):
        if place == MAX_RUNS:
            raise BadValue(f"run_many takes {MAX_RUNS:,} runs at a time. Split them up. No run was queued.")
        if not isinstance(each, Mapping):
            raise BadValue(f"runs[{place}] is {shown(each)}. Write each run like {{'params': {{…}}, 'key': '…'}}.")
        if not each.keys() <= known:
            unknown = str(next(name for name in each if name not in known))
            hint = did_you_mean(unknown, known) or " A run's parameters belong under 'params'."
            raise BadValue(f"runs[{place}] has the unknown key {unknown!r}.{hint}")
        listed.append(each)
    return listed
