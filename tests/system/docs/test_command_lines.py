"""Each `duly …` in a page names a real command, and flags that this command has."""

import pytest

from tests.system.docs.command_lines import faults_in, faults_in_page
from tests.system.docs.manual import ALL_PAGES


@pytest.mark.parametrize("page", ALL_PAGES, ids=str)
def test_commands_and_flags_exist(page):
    assert faults_in_page(page) == []


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("duly lsit", ["there is no duly lsit"]),
        ("duly lock take db", ["there is no duly lock take"]),
        ("A=b duly run x --wait && duly list --wait  # --no", ["duly list has no --wait"]),
        ("T=$(duly token create ci --rolle admin)", ["duly token create has no --rolle"]),
        ("duly --db x.db list --sort -errors | sort -r", []),
    ],
)
def test_a_wrong_command_line_is_noticed(text, found):
    assert faults_in(text) == found
