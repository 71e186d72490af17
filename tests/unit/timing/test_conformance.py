import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from duly.app.schedule import Schedule

FOLDER = Path(__file__).parents[4] / "shared" / "conformance"


def cases(name):
    if not (FOLDER / name).exists():
        pytest.skip(f"the conformance data is not at {FOLDER}")
    return [json.loads(line) for line in (FOLDER / name).read_text(encoding="utf-8").splitlines()]


def agrees(schedule, case, count):
    found, instant = [], datetime.fromisoformat(case["after"])
    while len(found) < count and (instant := schedule.next_after(instant)):
        found.append(instant.astimezone(UTC))
    return found == [datetime.fromisoformat(text).astimezone(UTC) for text in case["next"]]


def is_refused(expression):
    try:
        Schedule(cron=expression)
    except ValueError:
        return True
    return False


def test_every_cron_case_gives_its_instants():
    valid = [case for case in cases("cron.jsonl") if not case.get("invalid")]
    assert valid
    assert [case for case in valid if not agrees(Schedule(cron=case["expr"], timezone=case["tz"]), case, 5)] == []


def test_every_invalid_cron_expression_is_refused():
    invalid = [case["expr"] for case in cases("cron.jsonl") if case.get("invalid")]
    assert invalid
    assert [expression for expression in invalid if not is_refused(expression)] == []


def test_every_pattern_case_gives_its_instants():
    patterns = cases("patterns.jsonl")
    assert patterns
    assert [case for case in patterns if not agrees(Schedule(**case["schedule"]), case, case["count"])] == []
