"""What a task is doing now, or what keeps it from running."""

from duly.model.schedules.kinds import EventSpec
from duly.service.explain import triggers
from duly.service.explain.case import Case, Finding
from duly.store.definitions import tasks
from duly.store.runs import events, lines, runs
from duly.store.tables.timetables import EntryRecord, PeriodRecord
from duly.store.timetables import timetables
from duly.text import abridged, command_line
from duly.timing.instants import MINUTE, span
from duly.timing.text import listed
from duly.transitions.definitions import catalog
from duly.transitions.runs.waits import describe_pause
from duly.transitions.schedules.pause_history import Pause, pause_at, pause_now
from duly.transitions.timetables import periods
from duly.transitions.timetables.entries import skip_reason

_EVENT_WORDS = {
    "succeeded": "to succeed",
    "failed": "to fail",
    "started_by_hand": "to be started by hand",
    "started_on_schedule": "to start on schedule",
    "scheduled": "to be scheduled",
}
_WILL_RUN = ("scheduled", "waiting_for_event", "calendar")


def now(case: Case) -> Finding:
    """Explain the task's present state."""
    tx, task = case.tx, case.task
    paused = pause_now(tx, task, case.now)
    pending = runs.running_of(tx, case.name) or runs.first_pending(tx, case.name, case.now, paused=paused is not None)
    latest = next(iter(case.last_runs(case.now, 1)), None)
    if pending and (run := runs.get(tx, pending)):
        found = case.of_run(run)
        if latest and latest.id > run.id and latest.reason in ("overlap", "max_queued"):
            count = latest.occurrences
            skips = "the next occurrence was" if count == 1 else f"{count:,} later occurrences were"
            found = found.also(f"As it has not ended, {skips} skipped ({latest.reason}).")
            if found.cause == "running":
                found = found._replace(cause="overlap", command=command_line("cancel", run.id))
        is_in_line = run.serial and not (task.concurrency or task.windowed or task.pause_holds_all)
        if is_in_line and (behind := lines.first_by_hand_behind(tx, case.name, run.id)):
            found = found.also(f"Run {behind} is in line behind it. With `concurrency`, a task's runs go in parallel.")
        return found
    if task.revision is None:
        return Finding(
            "draft",
            f"{case.name} is only a draft, and a draft never runs by itself.",
            command_line("deploy", case.name),
        )
    if paused:
        text = f"{case.name} {'is' if paused.until else 'was'} paused {paused.describe(case.timezone)}."
        return _with_next_pause(case, Finding("paused", text, command_line("resume", case.name)))
    if task.paused_at is not None and not case.waits.has_scheduler:
        text = f"The pause of {case.name} ended at {case.when(task.paused_until)}, but no scheduler is alive."
        return Finding("no_scheduler", text, command_line("serve"))
    ahead = _with_next_pause(case, next_start(case))
    overdue = task.next_due is not None and task.next_due <= case.now and ahead.cause == "no_scheduler"
    if latest is None or latest.ended_at is None or overdue or ahead.cause == "bad_schedule":
        return ahead
    last = case.of_run(latest)
    if latest.state != "succeeded" and ahead.cause not in triggers.PROBLEMS:
        return last.also(ahead.text)
    return ahead.also(last.text)._replace(run=latest)


def _with_next_pause(case: Case, found: Finding) -> Finding:
    timed = catalog.current(case.tx).timed_pauses.get(case.name, ())
    if (ahead := next((each for each in timed if each.begins_at > case.now), None)) is None:
        return found
    pause = Pause(ahead.begins_at, ahead.paused_by, ahead.reason, ahead.ends_at)
    return found.also(f"It will be paused {pause.describe(case.timezone)}.")


def next_start(case: Case) -> Finding:
    """Explain what will start the task next, and whether a node is there to do so."""
    if case.schedule_error:
        return Finding("bad_schedule", f"The schedule of {case.name} cannot be computed: {case.schedule_error}.")
    own = _by_schedule(case)
    found = [*([own] if own else []), *(_by_timetable(case, name) for name in case.timetables)]
    best = next((each for each in found if each.cause in _WILL_RUN), found[-1] if found else _by_hand(case))
    if case.task.report_within and not found:
        return triggers.of_external(case, None)
    if best.cause not in _WILL_RUN or (best is own and case.task.kind in ("file", "webhook")):
        return best
    if not case.waits.has_scheduler:
        due = case.task.next_due
        if due is not None and due <= case.now:
            best = best._replace(text=f"{case.name} has been due since {case.when(due)}.")
        return Finding("no_scheduler", f"{best.text[:-1]}, but no scheduler is alive.", command_line("serve"))
    if case.task.report_within:
        return triggers.of_external(case, best)
    if missing := case.waits.no_worker(case.task, case.name):
        return Finding(missing.cause, f"{best.text[:-1]}, and will then wait for {missing.text}.", missing.command)
    return best


def _by_schedule(case: Case) -> Finding | None:
    task, spec = case.task, case.spec
    if spec is None:
        return None
    if case.timeline is None and (task.ends_at is None or task.ends_at >= case.now):
        if spec.event:
            return _by_event(case, spec.event)
        if spec.file or spec.webhook:
            return triggers.waiting_for_arrival(case, spec)
        return Finding("scheduled", f"{case.name} runs once for each boot of its machine.")
    if task.next_run is None and task.paused_until is not None:
        return Finding("scheduled", f"The pause of {case.name} has just ended.")
    if task.next_run is None and task.next_due and pause_at(case.tx, task, task.next_due):
        fix = command_line("resume", case.name, "--planned")
        return Finding("paused", f"{case.name} has no time left outside its planned pauses.", fix)
    if task.next_run is None:
        if spec.once:
            text = f"{case.name} was to run once, and that time has passed."
            return Finding("completed", text, command_line("run", case.name))
        end = f"ended at {case.when(task.ends_at)}" if task.ends_at and task.ends_at < case.now else "has no time left"
        return Finding("ended", f"The schedule of {case.name} {end}.", command_line("run", case.name))
    text = f"{case.name} is next due at {case.when(task.next_run)}"
    if task.next_due and task.next_due != task.next_run and (closed := case.closed_on(task.next_due)):
        return Finding("calendar", f"{text}, since {closed}.", command_line("run", case.name))
    return Finding("scheduled", f"{text}.")


def _by_event(case: Case, event: EventSpec) -> Finding:
    arrived: list[str] = []
    dates: list[str] = []
    if event.all:
        oldest = case.now - span(event.within) if event.within else 0
        waiting = [each for each in events.waiting_for(case.tx, [case.name]) if each.at >= oldest]
        if event.same_date:
            dates = sorted({each.business_date for each in waiting if each.business_date})
        seen = {each.task for each in waiting if not dates or each.business_date == dates[-1]}
        arrived = [name for name in event.tasks if name in seen]
    missing = [name for name in event.tasks if name not in arrived] or list(event.tasks)
    text = f"{case.name} waits for {listed(missing, 'and' if event.all else 'or')} {_EVENT_WORDS[event.type]}"
    text += f" for {dates[-1]}" if dates else ""
    text += f" (it has heard from {listed(arrived)})." if arrived else "."
    text += f" It is still waiting for {abridged(dates[-2::-1], 3)} too." if dates[1:] else ""
    upstream = tasks.get(case.tx, missing[0])
    fix = command_line("why", missing[0]) if upstream and case.actor.sees(upstream.project, upstream.name) else None
    return Finding("waiting_for_event", text, fix)


def _by_timetable(case: Case, name: str) -> Finding:
    tx, words = case.tx, case.timetable_words(name)
    state = timetables.get(tx, name)
    period = timetables.period(tx, name, state.period_id or 0) if state else None
    if state is None or period is None:
        text = f"{case.name} is an entry of {words}, which {'is stopped' if state else 'has not been started'}."
        return Finding("timetable_stopped", text, case.timetable_command("start", name))
    if state.suspended_at:
        who = describe_pause(state.suspended_by, state.suspended_at, state.suspend_reason, case.timezone, "suspended")
        how = who if case.sees_timetable(name) else "suspended"
        text = f"{case.name} is an entry of {words}, which was {how}."
        return Finding("timetable_suspended", text, case.timetable_command("resume", name))
    if state.fault:
        text = f"{case.name} is an entry of {words}, which the scheduler cannot process."
        return Finding("timetable_broken", text, case.timetable_command("show", name))
    entry = next((each for each in periods.waiting(tx, state, period) if each.task == case.name), None)
    if entry is None:
        return Finding(
            "scheduled", f"{case.name} waits for the next period of {words}, from {case.when(period.ends_at)}."
        )
    return of_waiting_entry(case, period, entry)


def of_waiting_entry(case: Case, period: PeriodRecord, entry: EntryRecord) -> Finding:
    """Explain a timetable's entry that has not started yet."""
    name = entry.timetable
    verb = "was" if entry.due_at < case.now - MINUTE else "is next"
    text = f"{case.name} {verb} due at {case.when(entry.due_at)} in {case.timetable_words(name)}"
    if against := skip_reason(case.tx, period, entry, case.task, "is"):
        cause, how = against
        fix = case.timetable_command("run", name, entry.name)
        return Finding(cause, f"{text}, and will be skipped: {how[0].lower()}{how[1:]}", fix)
    return Finding("scheduled", f"{text}.")


def _by_hand(case: Case) -> Finding:
    packages = [name for name, row in tasks.named(case.tx, case.packages).items() if case.actor.sees(row.project, name)]
    if packages:
        text = f"{case.name} has no schedule of its own, and runs as a step of {listed(packages[:5])}."
        return Finding("unscheduled", text, command_line("why", packages[0]))
    return Finding(
        "unscheduled", f"{case.name} has no schedule, so it runs only by hand.", command_line("run", case.name)
    )
