import pytest

from tests.support.traced_steps import TracedSteps


@pytest.fixture
def step(tmp_path):
    return TracedSteps(tmp_path)
