import pytest

from duly.text import format_elapsed


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.04, "40ms"), (0.9996, "1s"), (1.5, "1.5s"), (59.96, "1m"), (125, "2m5s"), (3661, "1h1m"), (259_200, "3d")],
)
def test_a_duration_has_at_most_two_units(seconds, text):
    assert format_elapsed(seconds) == text
