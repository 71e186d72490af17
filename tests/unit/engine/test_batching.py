"""The window in which short jobs finish together."""

import pytest

from duly.engine.worker.batching import BatchWindow


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def window(clock):
    return BatchWindow(clock)


def test_with_no_batch_nothing_waits_and_every_job_wakes_the_worker(window):
    assert window.remaining() == 0
    assert [window.job_ended(), window.job_ended()] == [True, True]
    assert not window.is_open()


@pytest.mark.parametrize(("jobs", "seconds"), [(2, 0.0052), (512, 0.0562)])
def test_a_larger_batch_gets_longer(window, clock, jobs, seconds):
    window.open(jobs)
    assert window.remaining() == pytest.approx(seconds)
    clock.now += 0.002
    assert window.remaining() == pytest.approx(seconds - 0.002)


def test_only_the_last_job_of_a_batch_wakes_the_worker(window):
    window.open(3)
    assert [window.job_ended(), window.job_ended()] == [False, False]
    assert window.is_open()
    assert window.remaining() > 0
    assert window.job_ended()
    assert window.remaining() == 0


def test_a_long_job_does_not_hold_back_the_results_of_the_others(window, clock):
    window.open(3)
    window.job_ended()
    clock.now += 0.006
    assert window.remaining() == 0
    assert not window.is_open()
    assert window.job_ended()  # although one more is still running


def test_jobs_that_ended_earlier_do_not_count_for_the_next_batch(window):
    window.job_ended()
    window.open(2)
    assert [window.job_ended(), window.job_ended()] == [False, True]


def test_jobs_that_end_quickly_keep_the_window_open(window, clock):
    window.open(32)
    for _ in range(31):
        clock.now += 0.0004
        window.job_ended()
        assert window.remaining() > 0
    clock.now += 0.01
    assert window.remaining() == 0


def test_a_second_batch_adds_to_the_first(window):
    window.open(2)
    window.job_ended()
    window.open(2)
    assert [window.job_ended() for _ in range(3)] == [False, False, True]
