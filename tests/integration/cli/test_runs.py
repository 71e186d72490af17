import json
import re
import signal

import psutil
import pytest

from tests.support.command_line import row
from tests.support.waiting import wait_for

SLOW = {"command": "echo $$; exec sleep 600"}


def test_wait_streams_the_output_and_needs_no_node(duly):
    duly.save(greet={"command": "echo hello; echo world"})
    result = duly("run", "greet", "--wait")
    assert result.stdout == "hello\nworld\n"
    assert result.stderr.startswith("Run 1 of greet succeeded in ")
    assert "No node" not in result.stderr


def test_wait_exits_1_on_failure_and_json_stands_alone(duly):
    duly.save(broken={"command": "echo sorry; exit 3"})
    result = duly("run", "broken", "--wait", "--json", status=1)
    assert json.loads(result.stdout)["exit_code"] == 3
    assert "sorry" in result.stderr


def test_wait_exits_1_for_a_skipped_run_but_not_for_an_empty_window(duly):
    duly.save(
        unmet={"command": "true", "when": {"file_exists": "absent"}},
        empty={"command": "true", "window": {"lag": "1h"}},
    )
    assert duly.json("run", "unmet", "--wait", status=1)["state"] == "skipped"
    assert duly.json("run", "empty", "--wait")["reason"] == "empty_window"
    assert duly.json("run", "unmet", "--wait", "--force")["state"] == "succeeded"


def test_wait_stays_through_retries(duly):
    duly.save(flaky={"command": "echo try $DULY_ATTEMPT; [ $DULY_ATTEMPT = 2 ]", "retries": {"count": 1, "delay": 0.3}})
    assert duly("run", "flaky", "--wait").stdout == "try 1\ntry 2\n"
    shown = duly("show", "--run", 1).stdout
    assert [row(shown, attempt)[1] for attempt in (1, 2)] == ["failed", "succeeded"]


def test_parameters_stay_text_unless_given_as_json(duly):
    duly.save(report={"command": "true"})
    duly("run", "report", "--param", "zip=007", "-p", "sum=a=b", "--param-json", "years=[2026, 2027]")
    assert duly.json("show", "--run", 1)["params"] == {"zip": "007", "sum": "a=b", "years": [2026, 2027]}


def test_a_dry_run_shows_the_window_and_queues_nothing(duly):
    duly.save(readings={"command": "true", "window": {"start": "2020-01-01", "max": "1d"}})
    assert "2020-01-01 09:00:00 JST → 2020-01-02 09:00:00 JST" in duly("run", "readings", "--dry-run").stdout
    assert duly.json("runs") == []


def test_cancel_and_retry(duly):
    duly.save(greet={"command": "echo hello"})
    assert duly.json("run", "greet")["state"] == "queued"
    assert duly("cancel", 1, "--reason", "too early").stdout == "Cancelled run 1 of greet.\n"
    assert "too early" in duly("runs").stdout
    assert duly("retry", 1, "--wait").stdout == "hello\n"
    assert "already ended" in duly("cancel", 1, status=1).stderr


def test_a_retry_streams_only_what_is_new_and_the_detail_has_steps(duly, tmp_path):
    duly.save(pack={"steps": [{"name": "a", "command": "echo first"}, {"name": "b", "command": "cat ready"}]})
    assert "[a] first" in duly("run", "pack", "--wait", status=1).stdout
    shown = duly("show", "--run", 1).stdout
    assert (row(shown, "a")[1], row(shown, "b")[1]) == ("succeeded", "failed")
    (tmp_path / "ready").write_text("second\n")
    assert duly("retry", 1, "--wait").stdout == "[b] second\n"
    assert [line["text"] for line in duly.json("logs", "--step", "a")] == ["first"]


def test_the_detail_shows_the_attempt_of_a_run_that_was_cancelled_before_its_retry(duly):
    duly.save(job={"command": "exit 3"})
    duly("run", "job", "--wait", status=1)
    duly("retry", 1)
    duly("cancel", 1)
    assert row(duly("show", "--run", 1).stdout.partition("\nAttempts\n")[2], "1")[1] == "failed"


def test_the_detail_lists_failed_items_first(duly):
    duly.save(each={"command": '[ "$DULY_ITEM" = north ]', "for_each": ["north", "south"]})
    duly("run", "each", "--wait", status=1)
    shown = duly("show", "--run", 1).stdout.partition("\nItems\n")[2]
    assert shown.index("south") < shown.index("north")


def test_runs_are_newest_first_and_can_be_filtered(duly):
    duly.save(good={"command": "true"}, bad={"command": "false"})
    duly("run", "good", "--wait")
    duly("run", "bad", "--wait", status=1)
    duly("run", "good")

    def ids(*words):
        return [run["id"] for run in duly.json("runs", *words)]

    assert (ids(), ids("good"), ids("--limit", 1)) == ([3, 2, 1], [3, 1], [3])
    assert (ids("--state", "pending"), ids("--state", "failed", "--state", "succeeded")) == ([3], [2, 1])
    assert row(duly("runs").stdout, 2)[1:3] == ["bad", "failed"]


def test_logs_put_the_newest_run_first_and_its_lines_in_order(duly):
    duly.save(count={"command": "echo $DULY_RUN_ID-a; echo $DULY_RUN_ID-b"})
    duly("run", "count", "--wait")
    duly("run", "count", "--wait")
    assert [line.split()[-1] for line in duly("logs", "--text", "-").stdout.splitlines()] == [
        "2-a",
        "2-b",
        "1-a",
        "1-b",
    ]
    assert [line["text"] for line in duly.json("logs", "--text", "-")] == ["2-b", "2-a", "1-b", "1-a"]
    followed = duly("logs", "--run", 1, "--follow", "--json").stdout.splitlines()
    assert [json.loads(line)["text"] for line in followed][:3] == ["Started", "1-a", "1-b"]
    assert duly.json("logs", "--until", "*-1h") == []


def test_one_level_includes_the_graver_ones_and_several_mean_just_those(duly):
    duly.save(noisy={"command": "echo careful >&2; exit 1"})
    duly("run", "noisy", "--wait", status=1)
    assert {line["level"] for line in duly.json("logs", "--level", "warning")} == {"error", "warning"}
    assert {line["level"] for line in duly.json("logs", "--level", "info,warning")} == {"info", "warning"}


@pytest.mark.slow
def test_ctrl_c_cancels_a_job_that_runs_here(duly):
    duly.save(slow=SLOW)
    with duly.process("run", "slow", "--wait") as waiting:
        job = int(waiting.stdout.readline())
        waiting.send_signal(signal.SIGINT)
        assert re.search(r"was cancelled after \S+: Cancelled by", waiting.communicate()[1])
    assert waiting.returncode == 130
    assert duly.json("runs")[0]["state"] == "cancelled"
    assert not psutil.pid_exists(job)


@pytest.mark.slow
def test_a_served_store_from_start_to_stop(duly):
    tasks = duly.file(tick={"command": "echo tock", "schedule": "every 1h"}, slow=SLOW)
    with duly.process("serve", tasks, "--port", 0, "--concurrency", 3) as serving:
        wait_for(lambda: duly.json("runs", "--state", "succeeded"))
        (node,) = duly.json("nodes")
        assert row(duly("nodes").stdout, node["id"])[2:5] == ["active", "scheduler,worker,web", "0/3"]
        assert duly("reload").output == "Asked 1 worker to reload.\n"

        with duly.process("run", "slow", "--wait") as waiting:
            waiting.stdout.readline()
            waiting.send_signal(signal.SIGINT)
            assert "continues" in waiting.communicate()[1]
        (run,) = duly.json("runs", "--state", "running")
        duly("cancel", run["id"])

        assert "No worker serves" in duly("nodes", "drain", node["id"]).stderr
        assert duly.json("nodes", "drain", node["id"], "--undo")["state"] == "active"
        serving.terminate()
        assert "+ task tick" in serving.communicate()[0]
    assert serving.returncode == 0
    assert duly.json("nodes") == []


def test_a_run_that_is_retried_by_hand_no_longer_shows_why_it_had_ended(duly):
    duly.save(job={"command": "true"})
    duly("run", "job")
    duly("cancel", "1")
    duly("retry", "1")
    [run] = duly.json("runs")
    assert (run["state"], run["reason"], run["message"]) == ("queued", None, None)


def test_a_run_is_approved_repaired_and_reported_from_the_command_line(duly):
    steps = [
        {"name": "ask", "approve": "Go?"},
        {"name": "bad", "command": "false"},
        {"name": "end", "command": "echo end"},
    ]
    duly.save(job={"steps": steps})
    with duly.process("run", "job", "--wait") as waiting:
        wait_for(lambda: any(run["approval"] for run in duly.json("runs")))
        assert "$ duly approve 1" in duly("report", status=1).stdout
        assert "Approved run 1 of job." in duly("approve", "1").stdout
        assert waiting.wait(60) == 1
    assert duly("retry", "1", "--skip", "bad", "--reason", "not tonight", "--wait").stdout == "[end] end\n"
    assert "skipped the step bad: not tonight. It had failed" in duly("show", "--run", "1").stdout
    assert duly("report").stdout.startswith("All is well.")
    assert "Marked run 1 of job failed." in duly("mark", "1", "failed", "--reason", "wrong").stdout
    assert duly.json("report", status=1)["needs_attention"][0]["command"] == "duly retry 1"


def test_a_key_queues_once_and_finds_moves_and_cancels_its_run(duly):
    duly.save(remind={"command": "true"})
    duly("run", "remind", "--key", "k", "--due", "2099-01-01", "-p", "user=42")
    again = duly("run", "remind", "--key", "k")
    assert "Queued" not in again.stdout
    assert "no other was queued" in again.stderr
    duly("run", "remind", "--key", "k", "--due", "2099-02-01", "--replace")
    duly("run", "remind")
    (found,) = duly.json("runs", "--key", "k")
    assert (found["id"], found["due_at"][:10], duly.json("show", "--run", 1)["params"]) == (
        1,
        "2099-02-01",
        {"user": "42"},
    )
    assert duly.json("cancel", "--key", "k")["state"] == "cancelled"
    assert "No queued or running run" in duly("cancel", "--key", "k", status=1).stderr
    duly("cancel", status=2)


def test_a_run_of_a_task_whose_runs_are_held_says_so(duly):
    duly.save(remind={"command": "true"})
    assert "holding all runs" in duly("pause", "remind", "--hold-all").stdout
    assert "holding all runs" in duly("show", "remind").stdout
    assert "holds all its runs" in duly("run", "remind").stderr
    assert "holds" not in duly("run", "remind", "--force").stderr


def test_only_a_task_that_duly_can_start_is_offered_a_first_run(duly):
    duly.save(near={"command": "true"}, far={"external": {"within": "10m"}})
    assert "`duly run near` starts it now" in duly("runs", "near").stderr
    assert duly("runs", "far").stderr.startswith("far runs elsewhere, and has not reported yet.")


def test_a_wait_says_that_it_is_for_a_retry(duly):
    duly.save(job={"command": "exit 1", "retries": {"count": 1, "delay": "1s"}})
    assert re.search(r"Run 1 will retry at .*: exit code 1\.\n", duly("run", "job", "--wait", status=1).stderr)


def test_an_indented_last_line_of_stderr_comes_with_the_start_of_its_message(duly):
    duly.save(job={"command": r"printf 'starting\ndump: db:5432 refused\n\tIs it running?\n' >&2; exit 1"})
    assert duly.json("run", "job", "--wait", status=1)["message"] == "exit code 1: dump: db:5432 refused Is it running?"


def test_the_log_names_the_archive_that_was_written(duly):
    (duly.folder / "in").mkdir()
    (duly.folder / "in" / "a.csv").touch()
    duly.save(job={"files": {"action": "archive", "folder": "in", "to": "run-{run_id}.zip"}})
    assert duly("run", "job", "--wait").stdout == f"archive 1 file in {duly.folder}/in → {duly.folder}/run-1.zip\n"
