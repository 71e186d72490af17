"""Checks Duly's promises against a run's evidence. Each function yields the violations of one."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime

from chaos.evidence import AuditEvent, Evidence, Run
from chaos.repairs import APPROVED, FOLLOWER
from chaos.workload import BYSTANDER, EXTERNAL, FILES, HOOK, PURGED
from duly.timing.instants import SECOND, Micros, iso, to_micros

Violations = Iterator[str]
STARVED_AFTER = 5 * SECOND


def nothing_doubled(evidence: Evidence) -> Violations:
    starts = Counter((job.run_id, job.attempt) for job in evidence.executions)
    yield from (f"attempt {attempt} of run {run} started {n} times" for (run, attempt), n in starts.items() if n > 1)
    scheduled = {run.id for run in evidence.runs if run.origin == "schedule"}
    firsts = {(job.task, job.occurrence, job.run_id) for job in evidence.executions if job.run_id in scheduled}
    for (task, at), n in Counter(first[:2] for first in firsts).items():
        if n > 1:
            yield f"{task} at {iso(at)} was executed by {n} runs"
    by_task = evidence.runs_by_task()
    for task, interval in evidence.workload.intervals.items():
        for at, n in Counter(at for run in by_task[task] for at in _occurrences_of(run, interval)).items():
            if n > 1:
                yield f"{task} at {iso(at)} has {n} records"


def nothing_unaccounted(evidence: Evidence) -> Violations:
    workload, by_task = evidence.workload, evidence.runs_by_task()
    assert workload.end is not None
    for task, interval in workload.intervals.items():
        if task in PURGED:
            continue
        every = range(workload.start, workload.end + 1, interval)
        pauses = list(_pauses(evidence.audit[task]))
        expected_times = {at for at in every if not any(began < at <= ended for began, ended in pauses)}
        covered: set[Micros] = set()
        for run in by_task[task]:
            span = _occurrences_of(run, interval)
            covered.update(span)
            # Skips in a row share a record, even with a pause between them.
            if span and not len(expected_times.intersection(span)) <= run.occurrences <= len(span):
                yield f"run {run.id} counts {run.occurrences} occurrences in a span of {len(span)}"
            if run.state in ("failed", "skipped", "missed") and not run.reason:
                yield f"run {run.id} is {run.state} for no reason"
        yield from (f"{task} at {iso(at)} has no record" for at in sorted(expected_times - covered))
        yield from (f"{task} was never due at {iso(at)}" for at in sorted(covered) if (at - every.start) % interval)
    for job in evidence.executions:
        if (job.run_id, job.attempt) not in evidence.attempts and job.task not in PURGED:
            yield f"attempt {job.attempt} of run {job.run_id} was executed and is not in the store"


def no_stale_result_accepted(evidence: Evidence) -> Violations:
    outcomes = {(job.run_id, job.attempt): job.outcome for job in evidence.executions}
    latest = {run.id: run.attempt for run in evidence.runs}
    contested = {run.id for run in evidence.runs if run.task in evidence.workload.contested}
    elsewhere = {run.id for run in evidence.runs if run.task in (EXTERNAL, APPROVED, FOLLOWER)}
    for (run_id, number), attempt in evidence.attempts.items():
        if run_id in elsewhere:  # no job of ours has logged it
            continue
        seen = outcomes.get((run_id, number))
        is_unsupported = (
            (attempt.state == "succeeded" and (seen != "ok" or number != latest.get(run_id, number)))
            or (attempt.reason == "exception" and seen != "failed")
            or (attempt.state == "cancelled" and run_id not in contested)  # only a stale worker could report this
        )
        if is_unsupported:
            yield f"attempt {number} of run {run_id} is {attempt.state} ({attempt.message}); the job logged {seen}"
    for run in evidence.runs:
        if run.result and (author := json.loads(run.result)["attempt"]) != run.attempt:
            yield f"run {run.id} holds the result of attempt {author} for attempt {run.attempt}"


def windows_contiguous(evidence: Evidence) -> Violations:
    accepted = {(run.id, run.attempt): run for run in evidence.runs if run.state == "succeeded" and run.window_end}
    for task in evidence.workload.tasks_with("window"):
        rewinds = [
            _instant((event.detail or "").split()[-1]) for event in evidence.audit[task] if event.action == "rewind"
        ]
        reached = _instant(evidence.workload.tasks[task]["window"]["start"])
        for job in evidence.executions:
            if job.task != task or not (run := accepted.get((job.run_id, job.attempt))) or not job.window:
                continue
            start, end = job.window
            if job.window != (run.window_start, run.window_end):
                yield f"run {run.id} read another window than the store says"
            if start in rewinds:
                del rewinds[: rewinds.index(start) + 1]
            elif start != reached:
                yield f"run {run.id} of {task} began at {iso(start)} after a window that ended at {iso(reached)}"
            reached = end
        # A rewind that no run has followed yet must still stand.
        if evidence.watermarks[task] != (expected := rewinds[-1] if rewinds else reached):
            yield f"the watermark of {task} is {iso(evidence.watermarks[task])} and not {iso(expected)}"


def no_lock_over_capacity(evidence: Evidence) -> Violations:
    """Finds jobs that overlapped where they must not.

    A lost attempt is left out: the job of a frozen worker may overlap its successor.
    """
    held = defaultdict(list)
    for job in evidence.executions:
        attempt = evidence.attempts.get((job.run_id, job.attempt))
        if attempt and not attempt.was_lost:
            held[job.task].append(job)
    for what, (capacity, shares) in evidence.workload.limits().items():
        changes = [
            change
            for task, share in shares.items()
            for job in held[task]
            for change in ((job.began, share, job.run_id), (job.ended or job.began + 1e-6, -share, job.run_id))
        ]
        used = 0
        for _, change, run_id in sorted(changes):
            used += change
            if change > 0 and used > capacity:
                yield f"run {run_id} took {what} to {used} of {capacity}"


def no_event_lost(evidence: Evidence) -> Violations:
    by_task = evidence.runs_by_task()
    for state in "succeeded", "failed":
        raised = Counter(run.id for run in by_task["upstream"] if run.state == state)
        followed = Counter(json.loads(run.options or "")["cause"]["run_id"] for run in by_task[f"after-{state}"])
        yield from (f"nothing followed run {run_id}, which {state}" for run_id in raised - followed)
        yield from (f"run {run_id} triggered after-{state} once too often" for run_id in followed - raised)


def no_step_without_its_approval(evidence: Evidence) -> Violations:
    """The step after an approval needs one that was given since the step before it last ran."""
    log = evidence.repairs
    for run_id, attempt in ((run_id, attempt) for step, run_id, attempt in log.steps if step == "send"):
        prepared = max(
            (n for step, run, n in log.steps if (step, run) == ("prepare", run_id) and n <= attempt), default=0
        )
        if not any((run_id, asked) in log.approvals for asked in range(prepared, attempt)):
            yield f"attempt {attempt} of run {run_id} sent without an approval"


def no_event_doubled_by_a_repair(evidence: Evidence) -> Violations:
    """Each success, real or marked, starts the next task once. One that was marked failed again may have done so."""
    by_task = evidence.runs_by_task()
    followed = Counter(json.loads(run.options or "")["cause"]["run_id"] for run in by_task[FOLLOWER])
    for run in by_task[APPROVED]:
        earlier = (evidence.attempts.get((run.id, number)) for number in range(1, run.attempt))
        successes = sum(each is not None and (each.state, each.reason) == ("succeeded", None) for each in earlier)
        least = successes + (run.state == "succeeded")
        if not least <= followed[run.id] <= least + ((run.state, run.reason) == ("failed", "marked")):
            yield f"run {run.id} succeeded {least} times, and was followed {followed[run.id]} times"


def one_run_for_each_arrival(evidence: Evidence) -> Violations:
    """Each file, delivery and outside job has one run, which was executed, and no run is for anything else."""
    logged = dict(evidence.pinged)
    names: dict[str, Callable[[Run], str]] = {
        FILES: lambda run: json.loads(run.options or "")["cause"]["path"].rpartition("/")[2],
        HOOK: lambda run: json.loads(run.options or "")["cause"]["body"]["name"],
        EXTERNAL: lambda run: logged.get(run.id, f"run {run.id}"),
    }
    by_task = evidence.runs_by_task()
    for task, name_of in names.items():
        sent, made = Counter(evidence.sent.get(task, ())), Counter(map(name_of, by_task[task]))
        yield from (f"{name} has no run" for name in sent - made)
        yield from (f"{name} has {made[name]} runs, and should have {sent[name]}" for name in made - sent)
        for run in by_task[task]:
            if run.state != "succeeded" and run.reason != "worker_lost":
                yield f"run {run.id} of {task} is {run.state} ({run.reason})"


def no_alert_lost(evidence: Evidence) -> Violations:
    text = "\n".join(evidence.messages)
    alerted = {int(number) for number in re.findall(r"(?:/runs/|duly show --run )(\d+)", text)}
    # A summary of many alerts names the first fifty, and counts the rest.
    unnamed = sum(int(count.replace(",", "")) for count in re.findall(r"And ([\d,]+) more", text))
    notifying = evidence.workload.tasks_with("notify")
    failed = {run.id for run in evidence.runs if run.task in notifying and run.state == "failed"}
    yield from (f"no alert says that run {run_id} failed" for run_id in sorted(failed - alerted)[unnamed:])
    yield from (f"an alert names run {run_id}, which did not fail" for run_id in sorted(alerted - failed))


def no_deadlock(evidence: Evidence) -> Violations:
    """Counts a deadlock even if its victim was retried and nobody noticed."""
    yield from evidence.deadlocks


def no_bystander_starved(evidence: Evidence) -> Violations:
    """Finds late starts of a task that shares nothing. Only the time without faults counts, as a fault may delay it."""
    if (span := evidence.fault_free) is None:
        return
    started = {
        job.occurrence: span.began + (job.began - span.began_monotonic) * SECOND
        for job in evidence.executions
        if job.task == BYSTANDER and job.attempt == 1
    }
    for due in range(evidence.workload.start, span.ended - STARVED_AFTER, evidence.workload.intervals[BYSTANDER]):
        if due >= span.began and started.get(due, span.ended) - due > STARVED_AFTER:
            yield f"{BYSTANDER} at {iso(due)} had not started {STARVED_AFTER // SECOND} s later"


def nothing_left_running(evidence: Evidence) -> Violations:
    yield from (f"{count} {what}" for what, count in evidence.pending.items())
    yield from (f"the process {process}" for process in evidence.processes_left)


CHECKS: tuple[Callable[[Evidence], Violations], ...] = (
    nothing_doubled,
    nothing_unaccounted,
    no_stale_result_accepted,
    windows_contiguous,
    no_lock_over_capacity,
    no_event_lost,
    no_step_without_its_approval,
    no_event_doubled_by_a_repair,
    one_run_for_each_arrival,
    no_alert_lost,
    no_deadlock,
    no_bystander_starved,
    nothing_left_running,
)


def check(evidence: Evidence) -> dict[str, list[str]]:
    """Run all checks, and return the violations of each promise that has any."""
    found = {promise.__name__.replace("_", " "): list(promise(evidence)) for promise in CHECKS}
    return {promise: violations for promise, violations in found.items() if violations}


def _occurrences_of(run: Run, interval: Micros) -> range:
    return (
        range(run.occurrence, (run.last_due_at or run.occurrence) + 1, interval)
        if run.origin == "schedule"
        else range(0)
    )


def _pauses(audit: list[AuditEvent]) -> Iterator[tuple[Micros, Micros]]:
    """Yields the start and end of each pause.

    The clock may be put back within one, so it lasts until the latest time that an edit saw meanwhile.
    """
    within: list[Micros] = []
    for event in audit:
        if within or event.action == "pause":
            within.append(event.at)
        if event.action == "resume":
            yield within[0], max(within)
            within = []


def _instant(text: str) -> Micros:
    return to_micros(datetime.fromisoformat(text))
