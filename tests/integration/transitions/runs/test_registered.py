"""Runs of declared tasks, which only the programs that declare them may claim."""

import pytest

from duly.transitions.runs.claim import claim_runs
from tests.support.effort import analyze, effort

DECLARED = {"python": "jobs:work", "registered": True, "concurrency": 100}


def test_a_worker_takes_only_its_own_tasks_runs_and_those_in_order(world):
    world.save(theirs=DECLARED, a=DECLARED, b=DECLARED, urgent={**DECLARED, "priority": 1})
    worker = world.add_worker(registered=["a", "b", "urgent"])
    for task in ["theirs"] * 5 + ["b", "a", "b", "urgent"]:
        world.after("1s").run(task)
    assert [claim.run.task for claim in world.claim(3, worker)] == ["urgent", "b", "a"]
    assert [claim.run.task for claim in world.claim(3, worker)] == ["b"]
    assert world.claim() == []


@pytest.mark.parametrize("analyzed", [False, True], ids=["no statistics", "statistics of an empty table"])
def test_a_claim_does_not_read_the_runs_of_other_programs(world, analyzed):
    if analyzed:
        analyze(world.store)
    world.save(theirs=DECLARED, ours=DECLARED)
    worker = world.add_worker(registered=["ours"])

    def effort_behind(count):
        world.run_many("theirs", [{"due": "*+1s"}] * count)
        for _ in range(2):  # the first unblocks them, and PostgreSQL reads their dead index entries once more
            assert world.after("2s").claim(worker=worker) == []
        world.run("ours")
        with world.store.write() as tx, effort(tx) as counted:
            assert [claim.run.task for claim in claim_runs(tx, tx.now, worker.claimant, 10).claims] == ["ours"]
        return counted.spent

    assert effort_behind(50) * 2 > effort_behind(2000)
