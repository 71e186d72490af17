import multiprocessing
import os
import random
import signal

import pytest

from tests.integration.execution.actions.copy.test_tables import COPY, hours
from tests.support.actions import Runner

EVERYTHING = "select id, cast(ts as text), value from readings order by id"


def copy_until_killed(folder, options, window, last_report):
    """Dies at one of the copy's reports, which fall before, between and after its reads and writes."""
    act, reports = Runner(folder), iter(range(10_000))
    act.measure = lambda _: next(reports) == last_report and os.kill(os.getpid(), signal.SIGKILL)
    act("copy", options, window=window)


@pytest.mark.slow
def test_kills_and_a_rewind_leave_the_target_equal_to_the_source(act, plant, warehouse, tmp_path):
    rows = ", ".join(f"({n}, '2027-01-05 {n % 6:02}:{n % 59:02}:00', 'v{n}')" for n in range(900))
    plant("create table readings (id integer, ts timestamp, value text)", f"insert into readings values {rows}")
    options, chance, kills = {**COPY, "from": plant.url, "to": warehouse.url}, random.Random(4), 0
    act("copy", options, window=hours(0, 1))
    for window in hours(0, 2), hours(2, 4), hours(4, 6), hours(1, 3), hours(3, 6):
        for _ in range(3):
            before = warehouse(EVERYTHING)
            arguments = tmp_path, options, window, chance.randrange(14)
            child = multiprocessing.get_context("fork").Process(target=copy_until_killed, args=arguments)
            child.start()
            child.join()
            kills += child.exitcode == -signal.SIGKILL
            after = warehouse(EVERYTHING)
            assert after == before or len(after) == 150 * int(window[1][11:13])
        act("copy", options, window=window)
    assert kills >= 5
    assert warehouse(EVERYTHING) == plant(EVERYTHING)
