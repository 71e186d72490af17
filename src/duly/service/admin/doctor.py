"""Health checks of the installation, made from outside: a dead scheduler cannot report itself."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from duly.errors import StoreUnavailable
from duly.model.permissions import Visibility
from duly.service.admin.missing_files import missing_files
from duly.service.admin.trigger_checks import check_triggers
from duly.service.admin.unknown_workers import KnownWorkers
from duly.service.context import TopicService
from duly.service.views import View
from duly.store import nodes
from duly.store.admin import health, open_transactions
from duly.store.alerts import outbox
from duly.store.definitions import revisions, shared_definitions
from duly.store.migrate import StillServed
from duly.store.runs import lock_holders
from duly.store.tables.coordination import NodeRecord
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.text import abridged, command_line, format_micros, plural
from duly.timing.instants import DAY, HOUR, MINUTE, SECOND, span
from duly.transitions.alerts import no_worker
from duly.transitions.alerts.limits import usual_time
from duly.transitions.definitions import catalog, parsed

Check = Literal[
    "store",
    "store_locked",
    "no_node",
    "no_scheduler",
    "no_worker",
    "unserved",
    "never_served",
    "overdue_schedules",
    "stuck_runs",
    "overdue_runs",
    "undelivered_alerts",
    "no_channel",
    "clock_skew",
    "disk",
    "undeployed",
    "missing_file",
    "held_lock",
    "kept_drain",
    "future_watermark",
    "bad_trigger",
    "no_web",
    "no_ping_url",
]
Projects = Collection[str] | None

_MAX_SKEW = 5 * SECOND
_LONG_TRANSACTION = 2.0
_MIB = 2**20


class Finding(View):
    """One problem of the installation, and how to fix it."""

    check: Check
    cause: str
    cure: str


class DoctorService(TopicService):
    def doctor(self) -> list[Finding]:
        """List each thing that is wrong, with its cause and its fix, the most serious first. Empty when all is well."""
        self.ctx.actor.require("viewer")
        visible = self.ctx.actor.visibility
        try:
            with self.ctx.read() as tx:
                alive = nodes.alive(tx, tx.now)
                found = [*_check_open_transactions(tx), *_check_roles(alive), *_check_runs(tx, alive, visible)]
                found += [Finding(**each._asdict()) for each in check_triggers(tx, alive, visible)]
                found += [*_check_placements(tx, visible), *_check_alerts(tx, visible)]
                found += [*_check_clocks(alive), *_check_forgotten(tx, visible)]
            found += self._check_task_files(visible)
            if self.ctx.store.was_read_as_empty:
                fix = "Check --db or DULY_DATABASE_URL. `duly apply` or `duly serve` creates a store."
                found.insert(0, Finding(check="store", cause=f"There is no store at {self.ctx.store.place}.", cure=fix))
        except StillServed as error:
            fix = "Until then the older nodes keep working, and their version's `duly doctor` can check them."
            found = [Finding(check="store", cause=str(error), cure=fix)]
        except StoreUnavailable as error:
            fix = "Until it is reachable, nothing runs or alerts. Check its server, and --db or DULY_DATABASE_URL."
            found = [Finding(check="store", cause=str(error), cure=fix)]
        return [*found, *self._check_disk()]

    def _check_task_files(self, visible: Visibility) -> Iterator[Finding]:
        with self.ctx.read() as tx:
            sources, folders = shared_definitions.writers(tx), shared_definitions.applied_folders(tx)
        if not (missing := missing_files(sources, folders, one_machine=self.ctx.store.dialect.path is not None)):
            return
        with self.ctx.read() as tx:
            left = health.written_by(tx, visible, missing)
        if left:
            names = _abridged([f"{name} ({source.removeprefix('file:')})" for name, source in left])
            fix = "If it has moved, apply it again. To remove its tasks: duly apply FOLDER --prune, or duly delete TASK"
            yield Finding(
                check="missing_file", cause=f"The task file of these tasks no longer exists: {names}.", cure=fix
            )

    def _check_disk(self) -> Iterator[Finding]:
        """Check the free space beside a SQLite store. A server's disk cannot be seen from here."""
        path = self.ctx.store.dialect.path
        if path and path.parent.is_dir():
            total, _, free = shutil.disk_usage(path.parent)
            if free < max(200 * _MIB, min(total // 20, 5120 * _MIB)):
                cause = f"The disk that holds the store has only {free // _MIB:,} MiB free."
                yield Finding(check="disk", cause=cause, cure="Free some space. `duly purge` drops old history.")


def _check_open_transactions(tx: Tx) -> Iterator[Finding]:
    if holders := open_transactions.describe(tx, _LONG_TRANSACTION):
        cause = f"An open transaction holds locks on Duly's tables, so other work is waiting: {abridged(holders, 5)}."
        fix = "Commit it or roll it back there, or end it: SELECT pg_terminate_backend(PID)"
        yield Finding(check="store_locked", cause=cause, cure=fix)


def _check_roles(alive: Sequence[NodeRecord]) -> Iterator[Finding]:
    serving = [node for node in alive if node.only_task is None and node.state != "leaving"]
    if not serving:
        cause = "No node serves this store, so nothing runs and no alert is sent."
        yield Finding(check="no_node", cause=cause, cure="Start one: duly serve")
        return
    if not any("scheduler" in node.roles for node in serving):
        cause = "No node is a scheduler, so nothing becomes due."
        yield Finding(check="no_scheduler", cause=cause, cure="Start one: duly serve --roles scheduler")
    if not any("worker" in node.roles and node.state == "active" for node in serving):
        fix = "Start one: duly serve --roles worker. `duly nodes` shows whether one is draining."
        yield Finding(check="no_worker", cause="No worker takes runs.", cure=fix)


def _check_runs(tx: Tx, alive: Sequence[NodeRecord], visible: Visibility) -> Iterator[Finding]:
    missing = no_worker.missing_workers(tx, tx.now, visible)
    for worker, backlogs in missing.items():
        cause, fix = no_worker.explain(tx, worker, backlogs, visible)
        yield Finding(check="unserved", cause=cause, cure=fix)
    if late := health.overdue_schedules(tx, visible, tx.now - MINUTE):
        cause = f"No run was written for schedules that were due over a minute ago: {_abridged(late)}."
        yield Finding(check="overdue_schedules", cause=cause, cure="Start a scheduler. If one runs, read its log.")
    leased = {node.id for node in alive}
    running = health.running_since(tx, visible, tx.now - MINUTE)
    if stuck := [f"run {run.id} of {run.task} {why}" for run in running if (why := _why_stuck(tx, run, leased))]:
        fix = "Read `duly logs --run ID`, and end it with `duly cancel ID`. Any live node ends a dead worker's runs."
        yield Finding(check="stuck_runs", cause=f"Runs seem stuck: {_abridged(stuck)}.", cure=fix)
    explained = {(each.category, each.host, each.registered_task) for backlogs in missing.values() for each in backlogs}
    overdue = [
        f"run {run.id} of {run.task}"
        for run in health.queued_since(tx, visible, tx.now - 15 * MINUTE)
        if (run.category, run.host, run.task if run.registered else None) not in explained
    ]
    if overdue:
        cause = f"Runs have been queued for over 15 minutes: {_abridged(overdue)}."
        fix = "`duly why TASK` shows what each waits for. If the workers are full, add one or raise --concurrency."
        yield Finding(check="overdue_runs", cause=cause, cure=fix)


def _check_placements(tx: Tx, visible: Visibility) -> Iterator[Finding]:
    workers = KnownWorkers(tx)
    for host, category in sorted(health.placements(tx, visible), key=str):
        if found := workers.unserved(host, category):
            names = _abridged(health.placed_at(tx, visible, host, category))
            cause = f"No node has served {found.what}, so these cannot run: {names}.{found.hint}"
            start = command_line("serve", "--category", category)
            fix = f"Correct the task's `{found.key}`, or start a worker{f' on {host}' if host else ''}: {start}"
            yield Finding(check="never_served", cause=cause, cure=fix)


def _why_stuck(tx: Tx, run: RunRecord, leased: Collection[str]) -> str | None:
    age = tx.now - (run.started_at or tx.now)
    if run.worker not in leased:
        return f"is with the silent worker {run.worker}"
    body = revisions.get(tx, run.task, run.revision)
    if body and (timeout := parsed.definition(body.definition).timeout):
        beyond = age - span(timeout)
        return f"has exceeded its timeout by {format_micros(beyond)}" if beyond > MINUTE else None
    usual = usual_time(tx, run.task, run.id) if age > HOUR else None
    if usual is None:
        return f"has run for {format_micros(age)}" if age > DAY else None
    return f"has run for {format_micros(age)} and usually takes {format_micros(usual)}" if age > 10 * usual else None


def _check_alerts(tx: Tx, visible: Visibility) -> Iterator[Finding]:
    for channel, via, count, latest_id in outbox.stuck(tx, tx.now - 5 * MINUTE, visible):
        (latest,) = outbox.search(tx, visible=visible, ids=[latest_id])
        cause = f"{plural(count, 'alert has', 'alerts have')} not reached the channel {channel} ({via}): "
        fix = f"Fix it until `duly channel test {channel}` passes. Then send the alerts again, or dismiss them."
        if latest.error is None:
            fix = "Start a node, which sends them: duly serve"
        yield Finding(check="undelivered_alerts", cause=cause + (latest.error or "no node has tried."), cure=fix)
    channels = catalog.current(tx).channels
    fix = "Define a channel called default under `channels:`, and try it: duly channel test default"
    if not channels:
        yield Finding(check="no_channel", cause="There is no channel, so nobody is notified of a failure.", cure=fix)
    elif "default" not in channels and (uncovered := health.relying_on_default(tx, visible)):
        cause = f"There is no default channel, so nobody is notified of a failure of: {_abridged(uncovered)}."
        yield Finding(check="no_channel", cause=cause, cure=fix)


def _check_clocks(alive: Sequence[NodeRecord]) -> Iterator[Finding]:
    for host, skew in {node.host: node.clock_skew for node in alive if abs(node.clock_skew) > _MAX_SKEW}.items():
        cause = f"The clock of {host} is {format_micros(abs(skew))} {'ahead of' if skew > 0 else 'behind'} the store's."
        fix = "Turn on time synchronisation (NTP) on both. Runs follow the store's clock, but jobs see their machine's."
        yield Finding(check="clock_skew", cause=cause, cure=fix)


def _check_forgotten(tx: Tx, visible: Visibility) -> Iterator[Finding]:
    if drafts := health.drafts(tx, visible):
        cause = f"Changes were saved but not deployed, so they do not run: {_abridged(drafts)}."
        yield Finding(check="undeployed", cause=cause, cure="Deploy them: duly deploy TASK")
    for hold in lock_holders.everything(tx):
        if hold.run_id is None and tx.now - hold.since > 4 * HOUR:
            cause = f"{hold.holder} has held the lock {hold.lock} by hand for {format_micros(tx.now - hold.since)}."
            yield Finding(check="held_lock", cause=cause, cure=f"If that work is done: duly lock free {hold.lock}")
    for host, since in nodes.kept_drains(tx).items():
        if tx.now - since > 4 * HOUR:
            cause = f"{host} has been drained for {format_micros(tx.now - since)}, and takes no runs."
            fix = f"If that work is done: {command_line('nodes', 'drain', host, '--undo')}"
            yield Finding(check="kept_drain", cause=cause, cure=fix)
    if ahead := health.watermarks_after(tx, visible, tx.now + MINUTE):
        cause = f"A watermark lies in the future, so nothing is read until then: {_abridged(ahead)}."
        yield Finding(check="future_watermark", cause=cause, cure="Move it back: duly watermark TASK --set TIME")


def _abridged(names: Sequence[str]) -> str:
    return abridged(names, 5, at_least=len(names) == health.MAX_ROWS)
