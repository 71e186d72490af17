"""Putting a report together, with each consequence under its root cause."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import get_args

from duly.model.permissions import EVERYTHING, Visibility
from duly.model.runs.overrides import MARKED, describe_override
from duly.model.runs.state import RunState
from duly.model.settings import Settings
from duly.store.alerts import outbox
from duly.store.definitions import shared_definitions, tasks
from duly.store.history import report
from duly.store.history.report import EndedRuns
from duly.store.runs import runs
from duly.store.tables.alerts import BreachRecord
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.text import command_line, format_instant, plural, sentence
from duly.timing.instants import Micros, span
from duly.timing.text import did_you_mean
from duly.transitions.alerts import success_every
from duly.transitions.alerts.due_work import DueWork, Undone, awaited_by
from duly.transitions.report import ended, waiting
from duly.transitions.report.items import Findings, Item, Kind
from duly.transitions.runs.waits import WaitExplainer

_LATE = ("finish_by", "start_within", "success_every")
_MAX_DOWNSTREAM = 1000
_MAX_SKIPS = 50
_MAX_UNDELIVERED = 1000


def build(tx: Tx, settings: Settings, visible: Visibility, since: Micros) -> Findings:
    """Report on the work from `since` until now."""
    return _Builder(tx, visible, since).build(settings)


def build_for_projects(tx: Tx, settings: Settings, projects: Collection[str], since: Micros) -> Findings:
    """Report on some projects, or on all. One that has no tasks may be misspelt, and must not pass for being well."""
    findings = build(tx, settings, Visibility(frozenset(projects) or None), since)
    known = {project for project, _ in tasks.projects_and_categories(tx, EVERYTHING)}
    for name in sorted(set(projects) - known):
        text = f"This report is set to cover the project {name}, which has no tasks.{did_you_mean(name, known)}"
        findings.needs_attention.append(Item("blocked", None, f"{text} Correct 'projects' in the channel's 'report'."))
    return findings


class _Builder:
    def __init__(self, tx: Tx, visible: Visibility, since: Micros) -> None:
        self._tx, self._visible, self._since = tx, visible, since
        self._work = DueWork(tx, since, tx.now + 1)
        self._items: list[Item] = []
        self._roots: dict[str, Item] = {}
        """The item that explains why a task's work is not done."""
        self._groups: dict[str, list[EndedRuns]] = defaultdict(list)
        for group in report.ended_since(tx, visible, since):
            self._groups[group.task].append(group)
        self._tasks = {name: it for name, it in sorted(tasks.named(tx, self._groups).items()) if self._sees(it)}

    def build(self, settings: Settings) -> Findings:
        tx, visible = self._tx, self._visible
        for name, task in self._tasks.items():
            self._add(*ended.failures(tx, task, self._since, self._groups[name]))
            self._add(*ended.warnings(tx, task, self._groups[name]))
        explainer = WaitExplainer(
            tx, tx.now, None if visible.projects is None else visible._replace(within=None).covers
        )
        self._add(*self._marked_failed(), *waiting.held_retries(tx, visible, explainer))
        self._add(*waiting.approvals(tx, visible), *waiting.no_scheduler(tx, visible, explainer))
        self._add(*waiting.blocked(tx, report.first_waiting(tx, visible, tx.now - waiting.GRACE), explainer))
        self._add(*waiting.broken_triggers(tx, visible))
        self._add_held_up_from_outside()
        self._add_downstream()
        self._add_skipped_on_conditions()
        self._add_breaches()
        self._add(*self._overdue_successes(), *self._failed_steps(), *self._deleted_failures())
        self._add(*waiting.pauses(tx, visible, self._since), *self._old_failures(), *self._undelivered_alerts())
        order = {kind: place for place, kind in enumerate(get_args(Kind))}
        items = sorted(self._items, key=lambda item: (order[item.kind], -len(item.affected)))
        attention = [item for item in items if item.kind != "warning"]
        warnings = [item for item in items if item.kind == "warning"]
        overruled = list(self._overruled())
        return Findings(self._since, tx.now, attention, warnings, overruled, self._counts(), self._are_kept(settings))

    def _sees(self, task: TaskRecord) -> bool:
        return self._visible.covers(task.project, task.name)

    def _add(self, *items: Item) -> None:
        self._items += items
        for item in items:
            for name in (item.task, *item.affected) if item.kind != "warning" and item.task else ():
                self._roots.setdefault(name, item)

    def _add_downstream(self) -> None:
        """Name under each item the tasks that have not done their work because of it, by events or conditions."""
        reached, ahead = set(self._roots), set(self._roots)
        while ahead and len(reached) < len(self._roots) + _MAX_DOWNSTREAM:
            links = shared_definitions.links_to(self._tx, "task", ahead)
            ahead = {link.owner for link in links if link.owner_kind == "task" and link.role != "step"} - reached
            reached |= ahead
        for name, task in sorted(tasks.named(self._tx, reached - self._roots.keys()).items()):
            cause = self._cause_of(name) if self._sees(task) else None
            if cause and cause.task.name != name and (root := self._roots.get(cause.task.name)):
                root.affected.append(name)
                self._roots[name] = root

    def _add_held_up_from_outside(self) -> None:
        """A report on some tasks must not say that all is well while a task outside it keeps them from running."""
        if self._visible == EVERYTHING:
            return
        links = shared_definitions.links_between_tasks(self._tx, "event")
        known = tasks.named(self._tx, {name for link in links for name in (link.owner, link.target)})
        seen = {name for name, task in known.items() if self._sees(task)}
        for name in sorted({link.owner for link in links if link.owner in seen and link.target not in seen}):
            cause = None if name in self._roots else self._cause_of(name)
            if cause and not self._sees(cause.task) and (cause.run is None or cause.run.ended_at is not None):
                text = f"{name} has not run: a task outside this report, which it waits for, has not done its work."
                self._add(Item("blocked", name, text, command_line("why", name)))

    def _cause_of(self, name: str) -> Undone | None:
        try:
            status = self._work.of(name)
        except (ValueError, LookupError):  # a definition in its chain is broken, and its own runs say so
            return None
        return status if isinstance(status, Undone) else None

    def _add_skipped_on_conditions(self) -> None:
        """Work that was skipped for want of another task's success is still to be done, also once that is repaired."""
        for name, task in self._tasks.items():
            group = next((it for it in self._groups[name] if (it.state, it.reason) == ("skipped", "condition")), None)
            if group is None or name in self._roots:
                continue
            found = report.latest(self._tx, name, task.project, [group.state], self._since, _MAX_SKIPS, "condition")
            for run in ended.not_made_up_for(self._tx, task, found)[:1]:
                wait = run.options.condition_wait
                if awaited_by(self._tx, run) and isinstance(self._work.of_condition(run), Undone | None):
                    item = ended.warning(task, run, "was skipped", run.occurrences)
                    item.kind, item.command = "blocked", command_line("run", name, "--business-date", run.business_date)
                    self._add(item)
                elif wait and wait.since < wait.until:
                    self._add(ended.warning(task, run, "was skipped", group.occurrences))

    def _add_breaches(self) -> None:
        grouped: dict[tuple[str, str], list[BreachRecord]] = defaultdict(list)
        for breach in report.breaches_since(self._tx, self._visible, self._since):
            grouped[breach.task, breach.expectation].append(breach)
        for (name, expectation), found in grouped.items():
            last, root = found[-1], self._roots.get(name)
            run = runs.get(self._tx, last.run_id or 0)
            if (run and run.reason == expectation) or (root and expectation == "failures_in_a_row"):
                continue  # it ended the run, which is listed
            times = f" {len(found):,} times. The last time" if len(found) > 1 else ""
            what = "was late" if expectation in _LATE else f"broke its {expectation}"
            text = f"{name} {what}{times}: {last.message or expectation}"
            if root and expectation in _LATE:
                root.consequences.append(text)
                continue
            command = command_line("show", "--run", run.id) if run else command_line("why", name)
            self._add(Item("late" if expectation in _LATE else "warning", name, text, command, last.run_id, len(found)))

    def _marked_failed(self) -> Iterator[Item]:
        marked: dict[str, list[RunRecord]] = defaultdict(list)
        for run in reversed(self._repaired):
            if (run.state, run.reason) == (RunState.FAILED, MARKED) and (run.ended_at or 0) < self._since:
                marked[run.task].append(run)
        for name, task in sorted(tasks.named(self._tx, marked).items()):
            yield from ended.marked_failed(self._tx, task, marked[name])

    def _overdue_successes(self) -> Iterator[Item]:
        """A breach of `success_every` is recorded once, and lasts until the task succeeds."""
        tx = self._tx
        for task, rule, _ in success_every.deadlines(tx, tx.now, success_every.candidates(tx) - self._roots.keys()):
            if rule and self._visible.covers(task.project, task.task):
                text = f"{task.task} is late: {success_every.describe(tx.now, task, rule)}"
                yield Item("late", task.task, text, command_line("why", task.task))

    def _failed_steps(self) -> Iterator[Item]:
        for group in report.with_failed_steps(self._tx, self._visible, self._since):
            times = plural(group.records, "run") if group.records > 1 else f"Run {group.last_id}"
            text = f"{times} of {group.task} succeeded, though a step with continue_on_error failed."
            command = command_line("show", "--run", group.last_id)
            yield Item("warning", group.task, text, command, group.last_id, group.records)

    def _deleted_failures(self) -> Iterator[Item]:
        for name in sorted(self._groups.keys() - self._tasks.keys()):
            if failed := [group for group in self._groups[name] if group.state == RunState.FAILED]:
                yield ended.of_deleted_task(name, failed[-1].last_id, sum(group.records for group in failed), name)

    def _old_failures(self) -> Iterator[Item]:
        found = [
            run for run in report.failed_before(self._tx, self._visible, self._since) if run.task not in self._roots
        ]
        known = tasks.named(self._tx, [run.task for run in found])
        for run in found:
            when = format_instant(run.ended_at, known[run.task].timezone, short=True)
            text = f"{run.task} has not run since it failed at {when}: {sentence(run.message or run.reason or '')}"
            yield Item("warning", run.task, text, command_line("show", "--run", run.id), run.id)

    def _undelivered_alerts(self) -> Iterator[Item]:
        found = outbox.search(self._tx, visible=self._visible, states=("pending", "failed"), limit=_MAX_UNDELIVERED)
        for channel, count in sorted(Counter(alert.channel or "" for alert in found if alert.error).items()):
            text = f"{plural(count, 'alert')} did not reach the channel {channel}."
            yield Item("warning", None, text, command_line("alerts", "--undelivered"), count=count)

    @cached_property
    def _repaired(self) -> list[RunRecord]:
        """The runs that were marked or retried within the span."""
        details = report.repairs_since(self._tx, self._visible, self._since)
        ids = dict.fromkeys(int(found[1]) for each in details if (found := re.match(r"run (\d+)", each or "")))
        return [run for run_id in ids if (run := runs.get(self._tx, run_id))]

    def _overruled(self) -> Iterator[Item]:
        for run in self._repaired:
            if recent := [each for each in run.options.overrides if each["at"] >= self._since]:
                text = f"Run {run.id} of {run.task}: {' '.join(map(describe_override, recent))}"
                yield Item("overruled", run.task, text, command_line("show", "--run", run.id), run.id)

    def _counts(self) -> dict[str, int]:
        counts = dict.fromkeys(RunState, 0) | report.count_pending(self._tx, self._visible, self._tx.now)
        for group in (group for groups in self._groups.values() for group in groups):
            counts[group.state] += group.occurrences
        return {str(state): count for state, count in counts.items()}

    def _are_kept(self, settings: Settings) -> bool:
        """Return whether no limit of retention can have deleted a run of the span."""
        own = report.shortest_retention(self._tx, self._visible)
        if self._tx.now - self._since > min(span(settings.keep_runs_for), own or 2**62):
            return False
        records: Counter[tuple[str, str]] = Counter()
        for name in self._tasks:
            for group in self._groups[name]:
                records[name, group.state] += group.records
        return all(count < (self._tasks[name].keep_runs or settings.keep_runs) for (name, _), count in records.items())
