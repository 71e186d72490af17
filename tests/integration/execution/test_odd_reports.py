"""Whatever a job reports, its run ends as it should, and every page and command still shows it."""

import json
from datetime import UTC, datetime

import pytest

from duly.engine.maintenance.trend_rollup import TrendAggregator
from duly.model.history.trends import MAX_SAMPLE, RANGES, Sums, floor
from duly.model.runs import positions
from duly.model.runs.outcome import Measures
from duly.store.history import trends
from duly.text import format_instant
from duly.timing.instants import HOUR, to_micros
from tests.support.api import Site
from tests.support.command_line import Duly

JOBS = r"""
import logging, os, sys
from datetime import *
from decimal import Decimal

ODD = "a\0b \udce9 \ud800 \x1b[2J \x1b]0;t\x07 \u202e \u2028 [/bold] {{7*7}} %s </script><b id=odd> `"

def nested(depth):
    return [nested(depth - 1)] if depth else 1

class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError

def throw(error):
    raise error

def job(ctx, code):
    return eval(code)
"""
SUCCEED = [
    "ctx.count(read=10**30, written=10**400, errors=10**30)",
    "ctx.count(read=-5, written=-10**30, errors=-1)",
    "ctx.progress(float('nan')), ctx.progress(float('inf')), ctx.progress(-1), ctx.progress(1, 0)",
    "[print(ODD), print(ODD, file=sys.stderr), ctx.log.error(ODD), logging.warning(ODD), ODD]",
    "{ODD: {ODD: ODD}, '': None, 'items': 1, '__html__': 2}",
    "ctx.log.info(''), print('x' * 100_000)",
    "nested(100)",
    "nested(300)",
    "[10**30, 10**400, -10**4000, 1e308, 5e-324]",
    "10**5000",
    "float('nan')",
    "type('Odd', (dict,), {'items': lambda self: 1 / 0})(a=1)",
    "ctx.save_note(ODD, ODD)",
    "ctx.set_position('a/b <b id=odd>', ['\\0\\x1b[2J', 10**400, nested(99)])",
    "ctx.set_position('first', datetime.min.replace(tzinfo=UTC))",
    "ctx.set_position('last', datetime.max.replace(tzinfo=UTC))",
]
FAIL = [
    "ctx.count(read=float('nan'))",
    "throw(ValueError(ODD))",
    "throw(ValueError('x' * 10**6))",
    "throw(Unprintable())",
    "throw(type('a\\x1b[2J<b id=odd>', (Exception,), {})())",
    "sys.exit(2**70)",
    "sys.exit(10**5000)",
    "sys.exit(__import__('http').HTTPStatus.NOT_FOUND)",
    "sys.exit(Unprintable())",
    "sys.exit(ODD)",
    "os.write(2, b'\\xff\\0\\x1b[2J'), os.kill(os.getpid(), 40)",
    "ctx.set_position('before', datetime.min.replace(tzinfo=timezone(timedelta(hours=9))))",
    "ctx.set_position('after', datetime.max.replace(tzinfo=timezone(timedelta(hours=-9))))",
]
METRICS = [
    "read=1e30 written=1e30 errors=1e30 read_time=1e30 write_time=1e300",
    "read=1 written=1 read_time=1e12 write_time=-1e12",
    "read=nan written=inf progress=nan",
    '{"progress": 1e999, "errors": [1]}',
]
BAD_OUTPUTS = ["1e999", "NaN", "9" * 5000, "[" * 50_000]


def odd_tasks(folder):
    (folder / "jobs.py").write_text(JOBS)
    (folder / "in").mkdir()
    for name in ("caf\udce9", "caf\udce8", "<b id=odd>\n\x1b[2J"):
        (folder / "in" / name).touch()
    function = {"python": "jobs:job"}
    write = 'printf "%s\\n" "$DULY_PARAM_TEXT" > "$DULY_{}_FILE"'
    deep = {**function, "params": {"code": "nested(100)"}, "for_each": [1]}
    return [
        *(({**function, "params": {"code": code}}, "succeeded") for code in SUCCEED),
        *(({**function, "params": {"code": code}}, "failed") for code in FAIL),
        *(({"command": write.format("METRICS"), "params": {"text": text}}, "succeeded") for text in METRICS),
        *(({"command": write.format("OUTPUT"), "params": {"text": text}}, "failed") for text in BAD_OUTPUTS),
        ({"command": write.format("OUTPUT"), "params": {"text": '"\\ud800\\u0000"'}}, "succeeded"),
        ({"command": 'test -e "$DULY_ITEM" && echo "$DULY_ITEM"', "for_each": "in/*"}, "succeeded"),
        ({"command": "exit 1", "for_each": "in/*"}, "failed"),
        ({**function, "params": {"code": "ctx.item"}, "for_each": "in/*", "window": {"start": "*-1h"}}, "succeeded"),
        ({"steps": [{"name": "one", **deep}]}, "succeeded"),
    ]


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def look_at(client, duly, paths, commands):
    for path in paths:
        response = client.get(path)
        assert response.status_code == 200, path
        if "json" in response.headers["content-type"]:
            strict_json(response.text)
        elif "html" in response.headers["content-type"]:
            assert "<b id=odd>" not in response.text, path
    for words in commands:
        assert not {"\x1b", "\0", "\u202e"} & set(duly(*words.split()).output), words
        strict_json(duly(*words.split(), "--json").stdout)


@pytest.mark.slow
def test_no_report_breaks_a_page_or_a_command(world, store_url, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("DULY_DATABASE_URL", store_url)
    world.at(datetime.now(UTC))
    cases = {f"job{number}": case for number, case in enumerate(odd_tasks(tmp_path))}
    tasks = {name: {**keys, "folder": str(tmp_path)} for name, (keys, _) in cases.items()}
    world.save(**tasks, follower={"schedule": {"event": {"type": "succeeded", "tasks": list(cases)}}})
    for _ in range(3):
        runs = {name: world.run(name).id for name in cases}
        world.after("1s").work(really=True)
    assert [(keys, world.show_run(runs[name]).state) for name, (keys, _) in cases.items()] == list(cases.values())

    assert b"ValueError: a" in caplog.text.encode()  # as a log file would
    client, duly = Site(world).client(), Duly(tmp_path)
    for name, run in runs.items():
        pages = [f"/tasks/{name}", f"/runs/{run}"]
        routes = [*pages, *(f"/tasks/{name}/{topic}" for topic in ("trends", "hints", "why"))]
        commands = [f"show {name}", f"show --run {run}", f"why {name}"]
        if world.show(name).positions:
            routes, commands = [*routes, f"/tasks/{name}/watermark"], [*commands, f"watermark {name}"]
        look_at(client, duly, pages + [f"/api/v1{route}" for route in routes], commands)
    pages = ["/", "/tasks", "/runs", "/logs", "/timeline", "/metrics"]
    routes = [f"/api/v1/{topic}" for topic in ("tasks", "runs", "logs", "alerts", "doctor", "forecast", "export/runs")]
    look_at(client, duly, pages + routes, ["list", "runs -n 500", "logs -n 5000", "alerts", "forecast"])


def test_absurd_error_counts_add_up_alike_in_the_list_and_the_trend(world):
    world.save(job={})
    for _ in range(3):
        world.run("job")
        world.finish(world.after("1s").claim(), measures=Measures(errors=2**62))
    assert world.show("job").errors == world.trends("job").errors == 3 * MAX_SAMPLE
    TrendAggregator(world.store).step()
    assert world.show("job").errors == world.trends("job").errors == 3 * MAX_SAMPLE


def test_full_buckets_do_not_overflow_the_list(world):
    world.save(job={})
    width = RANGES["24h"].width
    with world.store.write() as tx:
        starts = [floor(tx.now, width) - back * width for back in range(20)]
        trends.add(tx, [(width, start, "job", Sums(runs=1, errors=2**60)) for start in starts])
    assert world.show("job").errors == 2**60


@pytest.mark.parametrize(("end", "zone"), [(datetime.min, "America/New_York"), (datetime.max, "Asia/Tokyo")])
def test_the_first_and_last_instants_can_be_written_in_any_zone(end, zone):
    assert format_instant(end.replace(tzinfo=UTC), zone).endswith(f"-{end:%m-%d %H:%M:%S} UTC")


def test_a_stored_position_beyond_the_last_instant_reads_as_that():
    last = datetime.max.replace(tzinfo=UTC)
    assert positions.decode(to_micros(last) + HOUR) == last
