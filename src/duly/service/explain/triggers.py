"""What `why` says of file and webhook triggers, and of external tasks."""

from duly.model.schedules.spec import ScheduleSpec
from duly.service.explain.case import Case, Finding
from duly.store import nodes
from duly.store.triggers import ping_keys, status
from duly.text import command_line, format_micros
from duly.transitions.alerts import unrepaired
from duly.transitions.definitions import catalog, parsed

PROBLEMS = ("bad_trigger", "no_web", "no_ping_url")
"""The causes that matter more than how the last run ended."""
_NO_WEB = "no live node has the web role"


def waiting_for_arrival(case: Case, spec: ScheduleSpec) -> Finding:
    """Explain an active file or webhook trigger. Neither needs a scheduler."""
    found = _next_arrival(case, spec)
    if left := unrepaired.describe(case.tx, case.name):
        return found.also(left[1])._replace(command=found.command or command_line("retry", left[0]))
    return found


def _next_arrival(case: Case, spec: ScheduleSpec) -> Finding:
    trigger = status.get(case.tx, case.name)
    text = f"{case.name} waits for " + (f"a file at {spec.file.glob}" if spec.file else f"POST /hooks/{case.name}")
    missing = case.waits.no_worker(case.task, case.name)
    if spec.file and missing:
        return Finding(missing.cause, f"{text}, but watching for one needs {missing.text}.", missing.command)
    if spec.webhook and not _has_web(case):
        return Finding("no_web", f"{text}, but {_NO_WEB}.", command_line("serve"))
    if trigger and trigger.problem and trigger.node:
        since = case.when(trigger.problem_since)
        return Finding("bad_trigger", f"{text}, but has had a problem since {since}. {trigger.problem}")
    if missing:
        return Finding(missing.cause, f"{text}, and will then wait for {missing.text}.", missing.command)
    meanwhile = "Files wait in the folder" if spec.file else "Deliveries are skipped"
    waiting = f" {trigger.waiting}" if trigger and trigger.waiting else ""
    start = parsed.timeline_of(case.task, catalog.current(case.tx).calendars).start
    if spec.start and case.now < start:
        return Finding("not_yet", f"{text}. {meanwhile} until its start, {case.when(start)}.{waiting}")
    if closed := case.closed_on(case.now):
        return Finding("calendar", f"{text}. {meanwhile} today, since {closed}.{waiting}")
    return Finding("waiting_for_file" if spec.file else "waiting_for_webhook", f"{text}.{waiting}")


def of_external(case: Case, ahead: Finding | None) -> Finding:
    """Add to an external task's next start that it runs elsewhere, or say what keeps its reports from arriving."""
    text = f"{case.name} runs elsewhere, and has no schedule: each report creates a run."
    found = Finding("waiting_for_ping", text)
    if ahead:
        within = format_micros(case.task.report_within or 0)
        found = ahead.also(f"It runs elsewhere, and must report within {within} of that.")
    if not ping_keys.of_tasks(case.tx, [case.name]):
        return Finding("no_ping_url", f"{found.text} It has no ping URL yet.", command_line("ping-url", case.name))
    if not _has_web(case):
        return Finding("no_web", f"{found.text} No report can arrive, since {_NO_WEB}.", command_line("serve"))
    return found


def _has_web(case: Case) -> bool:
    return any("web" in node.roles for node in nodes.alive(case.tx, case.now))
