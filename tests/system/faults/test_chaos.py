import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import psycopg
import pytest

from chaos import evidence, sabotage
from chaos.checks import check
from chaos.receiver import Receiver
from chaos.repairs import FOLLOWER
from chaos.run import Options, run
from chaos.workload import BYSTANDER, EXTERNAL, FILES, HOOK, Workload
from duly.engine.maintenance.alert_sender import AlertSender
from duly.engine.worker.attempt import AttemptRunner
from duly.engine.worker.result_buffer import ResultBuffer
from duly.timing.instants import SECOND, to_micros
from duly.transitions.runs import rescue


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_short_seeded_run_breaks_no_promise(kind, tmp_path, request):
    if kind == "postgres":
        request.getfixturevalue("postgres")  # skips where there is none
    report = run(kind, Options(seed=7, faults=18, race=8, ticks=10, nodes=2), tmp_path)
    print(report)
    assert (report.violations, report.tracebacks) == ({}, [])
    assert len({fault.kind for fault in report.injected}) >= 9
    assert report.occurrences["succeeded"] > 50
    assert min(len(report.evidence.sent[task]) for task in (FILES, HOOK, EXTERNAL)) > 3
    log = report.evidence.repairs
    assert log.done["approve"] > 3
    assert check(replace(report.evidence, repairs=replace(log, approvals=set()))).keys() == {
        "no step without its approval"
    }
    doubled = [*report.evidence.runs, *(run for run in report.evidence.runs if run.task == FOLLOWER)]
    assert check(replace(report.evidence, runs=doubled)).keys() == {"no event doubled by a repair"}
    assert report.raced.keys() == {"apply", "pause", "resume", "cancel", "purge"}


def simulate(world, folder):
    """Run the chaos workload on a virtual clock, so that a worker freezes and an alert is refused every time."""
    with Receiver() as receiver:
        workload = Workload(folder / "executions.log", receiver.url, to_micros(world.now), ticks=3)
        workload.tasks = {name: task for name, task in workload.tasks.items() if task.get("isolation")}
        for name in workload.contested:
            workload.tasks.pop(name, None)
        for task in workload.tasks.values():
            task["params"]["seconds"] = 0
        workload.finish_at(workload.start + 8 * SECOND)
        world.define(workload.definitions())

        frozen = world.add_worker()
        [claim] = world.tick().claim(1, only_for(frozen, "tick-0"))
        late = ResultBuffer()
        AttemptRunner(claim, {}, world.store, world.launcher, late, lambda: None)()
        world.workers.remove(frozen)
        with world.store.write() as tx:
            tx.query(f"UPDATE duly_nodes SET state = 'lost' WHERE id = '{frozen.id}'")
            assert rescue.rescue_runs(tx, tx.now, 0) == 1

        sender = AlertSender(world.store, world.settings)
        for second in range(11):
            receiver.is_down = second < 7
            world.after(timedelta(seconds=1)).work(really=True)
            sender.flush()
        with world.store.write() as tx:
            late.write(tx, tx.now)
        while evidence.ALERTS in evidence.pending(world.store):
            world.after("10m")
            sender.flush()
        return evidence.gather(world.store, workload, receiver.messages)


def only_for(worker, task):
    worker.claimant = replace(worker.claimant, only_task=task, only_until=10**6)
    return worker


@pytest.mark.parametrize(
    ("guards", "broken"),
    [
        (["fence"], {"no stale result accepted"}),
        (["cursor"], set()),
        (["key"], set()),
        (["cursor", "key"], {"nothing doubled"}),
        (["outbox"], {"no alert lost"}),
    ],
)
def test_the_checker_notices_a_missing_guard(sqlite_world, tmp_path, monkeypatch, guards, broken):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for guard in guards:
        sabotage.disable(guard, monkeypatch.setattr)
    if "key" in guards:
        sabotage.drop_unique_key(sqlite_world.store)
    found = check(simulate(sqlite_world, tmp_path))
    assert found.keys() == broken, found


def test_the_checker_notices_each_kind_of_tampered_evidence(sqlite_world, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    clean = simulate(sqlite_world, tmp_path)
    assert check(clean) == {}

    def without_a_run_of(task):
        gone = [run for run in clean.runs if run.task == task and run.state == "succeeded"][1]
        return replace(clean, runs=[run for run in clean.runs if run is not gone])

    def all_at_once(pattern):
        jobs = [replace(job, began=1, ended=2) if re.match(pattern, job.task) else job for job in clean.executions]
        return replace(clean, executions=jobs)

    assert check(without_a_run_of("tick-1")).keys() == {"nothing unaccounted"}
    assert "windows contiguous" in check(without_a_run_of("window-0"))
    assert check(without_a_run_of("after-succeeded")).keys() == {"no event lost"}
    assert "the lock pool to 3 of 2" in str(check(all_at_once("pooled")))
    assert "the serial project to 2 of 1" in str(check(all_at_once("serial")))
    pinged = next(run for run in clean.runs if run.state == "succeeded")._replace(task=EXTERNAL, result=None)
    for runs, expected in (0, ["job has no run"]), (1, None), (2, ["job has 2 runs, and should have 1"]):
        ids = range(10**6, 10**6 + runs)
        made = [pinged._replace(id=each) for each in ids]
        outside = replace(clean, runs=clean.runs + made, pinged=[(it, "job") for it in ids], sent={EXTERNAL: ["job"]})
        assert check(outside).get("one run for each arrival") == expected
    start = clean.workload.start
    raced = replace(clean, fault_free=evidence.FaultFreeSpan(start, start + 8 * SECOND, 100))

    def bystander_late_by(seconds):
        jobs = [
            replace(job, began=100 + (job.occurrence - start) / SECOND + seconds) if job.task == BYSTANDER else job
            for job in clean.executions
        ]
        return replace(raced, executions=jobs)

    assert check(bystander_late_by(4.9)) == {}
    assert check(bystander_late_by(5.1)).keys() == {"no bystander starved"}
    sqlite_world.run("tick-0")
    assert check(replace(clean, pending=evidence.pending(sqlite_world.store))).keys() == {"nothing left running"}


def test_a_deadlock_is_found_in_the_servers_log(postgres):
    log = postgres.folder / "log"
    before = len(log.read_text())
    with psycopg.connect(postgres.url()) as one, psycopg.connect(postgres.url()) as other, ThreadPoolExecutor() as pool:
        one.execute("SELECT pg_advisory_xact_lock(1)")
        other.execute("SELECT pg_advisory_xact_lock(2)")
        crossing = [
            pool.submit(one.execute, "SELECT pg_advisory_xact_lock(2)"),
            pool.submit(other.execute, "SELECT pg_advisory_xact_lock(1)"),
        ]
        assert {type(each.exception(60)) for each in crossing} == {type(None), psycopg.errors.DeadlockDetected}
    (found,) = evidence.deadlocks_in(log.read_text()[before:])
    assert "pg_advisory_xact_lock(1)" in found
    assert "pg_advisory_xact_lock(2)" in found
