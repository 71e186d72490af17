import pytest

import duly


@pytest.fixture
def make():
    """Makes schedulers, and stops them after the test."""
    made = []

    def make(url="sqlite://", **settings):
        made.append(duly.Scheduler(url, **settings))
        return made[-1]

    yield make
    for scheduler in made:
        assert scheduler.stop(30)
