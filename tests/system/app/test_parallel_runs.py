"""`concurrency` among live nodes."""

import threading

from tests.support.waiting import wait_for


def test_nodes_that_race_for_a_tasks_runs_fill_its_concurrency_and_never_exceed_it(make, store_url):
    slots, together, seen = threading.BoundedSemaphore(3), threading.Barrier(3, timeout=60), []

    def remind(number):
        seen.append((number, has_slot := slots.acquire(blocking=False)))
        together.wait()
        if has_slot:
            slots.release()

    nodes = [make(store_url, concurrency=2) for _ in range(3)]
    for node in nodes:
        node.task(remind, isolation="thread", concurrency=3)
        node.start()
    nodes[0].run_many(remind, [{"params": {"number": number}} for number in range(30)])
    for number in range(30, 45):
        nodes[number % 3].run(remind, params={"number": number})
    wait_for(lambda: not nodes[0].runs(state="pending"))
    assert sorted(seen) == [(number, True) for number in range(45)]
    assert {run.state for run in nodes[0].runs()} == {"succeeded"}
