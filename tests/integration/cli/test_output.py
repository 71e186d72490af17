"""How tables, times and users' text reach the terminal."""

import re

import pytest

from duly.cli.commands.show import sparkline
from duly.cli.output.format import backticked
from duly.cli.output.terminal import plain
from duly.text import format_elapsed
from tests.support.command_line import row, without_colour

LONG = "nightly-export-of-every-warehouse-table"


@pytest.mark.slow
def test_a_narrow_terminal_moves_columns_below_and_cuts_nothing(duly):
    command = "pg_dump --format custom --no-owner shop | gzip > shop.gz"
    duly.save(**{LONG: {"command": command, "schedule": "30 2 * * mon-fri"}})
    status, shown = duly.on_terminal("list", columns=80)
    text = without_colour(shown)
    assert (status, text != shown) == (0, True)
    assert max(map(len, text.splitlines())) <= 80
    assert row(text, LONG)[1] == "scheduled"
    assert command in " ".join(text.split())


@pytest.mark.slow
def test_no_color_is_honoured(duly):
    duly.save(backup={"command": "true"})
    assert "\x1b" not in duly.on_terminal("list", NO_COLOR="1")[1]


def test_a_pipe_gets_one_line_a_row(duly):
    duly.save(**{LONG: {"command": "echo one\necho two", "schedule": "30 2 * * *"}})
    assert len(duly("list").stdout.splitlines()) == 2


def test_columns_line_up_under_wide_characters(duly):
    duly.save(日報={"command": "true"}, abcd={"command": "true"})
    assert {line.partition("unscheduled")[0] for line in duly("list").stdout.splitlines()[1:]} == {"日報  ", "abcd  "}


def test_times_are_local_and_json_has_microseconds_and_an_offset(duly):
    duly.save(backup={"command": "true", "schedule": {"once": True, "start": "2090-01-01 02:30"}})
    assert "2090-01-01 11:30:00" in row(duly("list").stdout, "backup")
    assert duly.json("list")[0]["next_run"] == "2090-01-01T02:30:00.000000+00:00"


@pytest.mark.parametrize("command", ["list", "runs", "forecast", "logs", "audit", "show --run 1"])
def test_a_table_names_its_zone_once_and_outside_the_rows(duly, command):
    duly.save(job={"steps": [{"name": "a", "command": "true"}], "schedule": "0 3 * * *", "timezone": "Asia/Kolkata"})
    duly("run", "job", "--wait")
    result = duly(*command.split())
    assert result.stderr.count("Times are in this machine's zone (JST).\n") == 1
    assert "Times are" not in result.stdout
    assert "Times are" not in duly(*command.split(), "--json").output


@pytest.mark.slow
def test_names_and_logs_stay_text_on_a_terminal(duly):
    duly.save(**{"[red]job": {"command": r"printf '\033]0;title\007\033[2J[bold]a\010b\302\233c\n'"}})
    duly("run", "[red]job", "--wait")
    _, shown = duly.on_terminal("logs", NO_COLOR="1")
    assert r"[red]job #1 [bold]a\x08b\x9bc" in shown
    assert not re.search("[\x1b\x08\x9b]", shown + duly("logs", "--json").stdout)
    assert duly.json("logs")[1]["text"].endswith("a\x08b\x9bc")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[31mred\x1b[0m", "red"),
        ("a\rb", r"a\rb"),
        ("\x1bc", r"\x1bc"),
        ("a\u202eb", r"a\u202eb"),
        ("a\tü", "a\tü"),
    ],
)
def test_control_characters_are_dropped_or_spelled_out(text, shown):
    assert plain(text) == shown


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [(0, "0ms"), (0.9999, "1s"), (1.26, "1.3s"), (59.99, "1m"), (3599.9, "1h"), (3725, "1h2m"), (90_000, "1d1h")],
)
def test_lengths_keep_two_units_and_round_into_the_next(seconds, shown):
    assert format_elapsed(seconds) == shown


def test_a_suggested_command_quotes_names_for_the_shell():
    assert backticked("run", "a $b") == "`duly run 'a $b'`"


def test_a_sparkline_tells_a_gap_from_a_zero():
    assert sparkline([None, 0, 1, 50, 100]) == " ·▁▅█"


@pytest.mark.slow
def test_show_draws_the_trends_and_gives_hints(duly):
    duly.save(load={"command": """echo '{"read": 5, "written": 0}' > "$DULY_METRICS_FILE" """})
    for _ in range(5):
        duly("run", "load", "--wait")
    shown = duly("show", "load").stdout
    assert row(shown, "Read")[-1].endswith("▏ 25")
    (hint,) = duly.json("show", "load")["hints"]
    assert hint["text"] in shown
