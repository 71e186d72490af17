import json
import os
import pwd
import sys

import psutil
import pytest

from duly.model.secrets import verbatim
from tests.support.rig import WINDOW, Rig, is_gone
from tests.support.waiting import wait_for

DETACH = f"{sys.executable} -S -c 'import os,time; os.setsid(); print(os.getpid(), flush=True); time.sleep(600)'"


def test_stdout_is_info_and_stderr_is_warning(rig):
    run = rig.run(command="echo out; echo err >&2; printf unfinished")
    assert {line[:2] for line in run.lines} == {("info", "out"), ("warning", "err"), ("info", "unfinished")}
    assert run.outcome.exit_code == 0


def test_a_failure_quotes_its_exit_code_and_last_complaint(rig):
    run = rig.run(command="echo first >&2; echo disk full >&2; exit 3")
    assert (*run.ending, run.outcome.exit_code) == ("failed", "exit_code", 3)
    assert run.outcome.message == "exit code 3: disk full"


def test_death_by_a_signal_is_a_crash(rig):
    run = rig.run(command="kill -9 $$")
    assert run.ending == ("failed", "crashed")
    assert "signal 9" in run.outcome.message


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"command": ["no-such-program"]}, "no-such-program: No such file"),
        ({"command": "true", "cwd": "nowhere"}, "nowhere: No such file"),
        ({"command": "true", "user": "no-such-user"}, "no user 'no-such-user'"),
        ({"command": "true", "env": {"A": "${env:NOT_SET}"}}, "NOT_SET is not set"),
        ({"command": "true", "params": {"a": "x\0"}}, "null byte"),
    ],
)
def test_a_command_that_cannot_start_says_why(rig, keys, cause):
    run = rig.run(**keys)
    assert run.ending == ("failed", "could_not_start")
    assert cause in run.outcome.message


def test_an_argv_is_not_read_by_a_shell(rig):
    assert rig.run(command=["echo", "$HOME; *"]).texts == ["$HOME; *"]


def test_the_facts_of_the_run_are_in_the_environment(rig):
    run = rig.run({"window": WINDOW}, command="env", params={"the-region": "$(south)", "sizes": [1, 2]}, env={"A": 1})
    assert {
        "A=1",
        "DULY_TASK=job",
        f"DULY_RUN_ID={run.id}",
        "DULY_ATTEMPT=1",
        "DULY_DUE_AT=2027-01-01T12:00:00.000000+00:00",
        "DULY_NOMINAL_AT=2027-01-01T11:59:59.999999+00:00",
        "DULY_WINDOW_START=2027-01-01T11:00:00.000000+00:00",
        "DULY_WINDOW_END=2027-01-01T12:00:00.000000+00:00",
        "DULY_PARAM_THE_REGION=$(south)",
        "DULY_PARAM_SIZES=[1, 2]",
    } <= set(run.texts)


def test_a_job_inherits_neither_the_store_nor_our_descriptors(tmp_path, monkeypatch):
    for name in ("DULY_DATABASE_URL", "STORE"):
        monkeypatch.setenv(name, "sqlite:///our-store.db")
    with Rig(tmp_path, store_url="sqlite:///our-store.db") as rig, (tmp_path / "ours").open("w") as ours:
        os.set_inheritable(ours.fileno(), True)
        assert not any("our-store" in text for text in rig.run(command="env").texts)
        run = rig.run(command=[sys.executable, "-c", f"import os; os.fstat({ours.fileno()})"])
        assert "Bad file descriptor" in run.outcome.message


def test_a_variable_that_the_program_sets_later_is_inherited(rig, monkeypatch):
    rig.run(command="true")
    monkeypatch.setenv("LATER", "yes")
    assert rig.run(command="echo $LATER").texts == ["yes"]


def test_cwd_begins_at_the_tasks_folder(rig):
    rig.write("inner/mark")
    assert rig.run(command="ls").texts == ["inner"]
    assert rig.run(command="ls", cwd="inner").texts == ["mark"]


@pytest.mark.parametrize("is_relative", [False, True])
def test_a_program_is_found_on_the_tasks_own_path(rig, is_relative):
    rig.write("bin/true", "#!/bin/sh\necho ours").chmod(0o755)
    path = f"{'bin' if is_relative else rig.folder / 'bin'}:/usr/bin:/bin"
    assert (rig.run(command=["true"]).texts, rig.run(command=["true"], env={"PATH": path}).texts) == ([], ["ours"])


def test_stdin_is_given_or_empty_and_need_not_be_read(rig):
    assert rig.run(command="wc -c", stdin="x" * 300_000).texts[0].strip() == "300000"
    assert rig.run(command="cat").texts == []
    assert rig.run(command="true", stdin="x" * 300_000).result is None


def test_only_the_tasks_own_shell_is_used(rig, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/false")
    assert rig.run(command="echo $0").texts == ["/bin/sh"]
    assert rig.run(command="echo $0", env={"SHELL": "/bin/bash"}).texts == ["/bin/bash"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change the user")
def test_a_command_runs_as_another_user_and_can_still_leave_a_result(rig):
    command = 'id -un; echo $HOME; cat "$DULY_PREVIOUS_RESULT_FILE" > "$DULY_OUTPUT_FILE"'
    run = rig.run({"previous_result": [1]}, command=command, user="nobody", cwd="/")
    assert run.texts == ["nobody", pwd.getpwnam("nobody").pw_dir]
    assert run.result == [1]


@pytest.mark.slow
def test_a_timeout_ends_descendants_that_left_the_session_and_their_parent(rig):
    run = rig.start(command=f"{DETACH} > child & ({DETACH} > orphan &); sleep 600", timeout="2s")
    pids = rig.pid("child"), rig.pid("orphan")
    assert run.wait().ending == ("failed", "timeout")
    assert all(map(is_gone, pids))


def test_a_cancel_sends_term_and_then_kill(rig):
    run = rig.start(command="trap 'echo asked' TERM; echo $$ > pid; while :; do sleep 0.05; done")
    pid = rig.pid("pid")
    assert run.cancel().ending == ("cancelled", "by_hand")
    assert "asked" in run.texts
    assert is_gone(pid)


def test_a_run_ends_with_its_process_though_a_child_holds_stdout(rig):
    run = rig.run(command="sleep 600 & echo $! > pid; echo done")
    psutil.Process(rig.pid("pid")).kill()
    assert (run.result, run.texts) == (None, ["done"])


def test_a_system_without_exit_descriptors_is_served_too(rig, monkeypatch):
    monkeypatch.setattr("duly.execution.process.posix.exit_fd", lambda pid: None)
    assert rig.run(command="echo a; exec >&- 2>&-; sleep 0.1; exit 4").outcome.exit_code == 4
    assert rig.run(command="yes & echo $! > pid").result is None
    wait_for(lambda: is_gone(rig.pid("pid")), "the writer to find its pipe closed")


def test_output_comes_while_the_command_runs(rig):
    run = rig.start(command="echo early; sleep 600")
    wait_for(lambda: run.texts == ["early"])


def test_any_bytes_become_storable_text(rig):
    assert rig.run(command=r"printf 'a\0b\377\303\251\r\n'").texts == ["a\ufffdb\ufffdé"]


@pytest.mark.slow
@pytest.mark.parametrize("flood", ["yes 123456789", "cat /dev/zero"])
def test_of_a_gigabyte_the_head_and_the_tail_are_kept(rig, flood):
    run = rig.run(command=f"echo first; {flood} | head -c 1000000000; echo; echo last")
    assert (run.texts[0], run.texts[-1]) == ("first", "last")
    assert len(run.lines) <= 10_001
    assert sum(len(text.encode()) for text in run.texts) <= 1024 * 1024 + 100
    (gap,) = (line.text for line in run.lines if line.level == "notice")
    assert 998_000_000 < int(gap.split()[1].replace(",", "")) < 1_001_000_000


def test_a_result_goes_out_and_earlier_ones_come_in_by_file(rig):
    facts = {"previous_result": {"n": 1}, "cause": {"task": "import"}}
    command = 'echo "[$(cat "$DULY_PREVIOUS_RESULT_FILE"), $(cat "$DULY_CAUSE_FILE")]" > "$DULY_OUTPUT_FILE"'
    run = rig.run(facts, command=f'{command}; echo "$DULY_OUTPUT_FILE"')
    assert run.result == [{"n": 1}, {"task": "import"}]
    assert not list((rig.folder / run.texts[0]).parent.iterdir())


@pytest.mark.parametrize("text", ["not json", "NaN", json.dumps("x" * 70_000), "[" * 50_000], ids=lambda text: text[:8])
def test_a_bad_result_fails_the_run(rig, text):
    assert rig.run(command='cat > "$DULY_OUTPUT_FILE"', stdin=text).ending == ("failed", "bad_result")


def test_metrics_add_up_in_either_form(rig):
    lines = '{"read": 5, "written": 2}\nread = 1\nERRORS=1 read_time=0.5\nnonsense\nread=inf\nprogress=50%'
    run = rig.run(command='cat > "$DULY_METRICS_FILE"', stdin=lines)
    measures = run.outcome.measures
    assert (measures.rows_read, measures.rows_written, measures.errors) == (6, 2, 1)
    assert (measures.read_time, measures.progress) == (500_000, 0.5)
    assert [line.text.rpartition(": ")[2] for line in run.lines] == ["nonsense"]


def test_progress_and_memory_are_reported_while_it_runs(rig):
    run = rig.start(command='echo progress=1/4 >> "$DULY_METRICS_FILE"; sleep 600')
    wait_for(lambda: any(each.progress == 0.25 and each.peak_memory for each in run.measures))


def test_cpu_time_is_recorded(rig):
    assert rig.run(command=[sys.executable, "-c", "sum(range(10**6))"]).outcome.measures.cpu_time > 0


@pytest.mark.parametrize(
    "text",
    [
        "printf %s ${env:TRICKY}",
        'printf %s "${env:TRICKY}"',
        "printf %s '${env:TRICKY}'",
        '# it\'s a comment\nprintf %s "$(printf %s ${env:TRICKY})"',
        'printf %s "$(cat <<END\n${env:TRICKY}\nEND\n)"',
    ],
)
def test_a_secret_reaches_shell_text_whole_and_is_never_read_as_code(rig, monkeypatch, text):
    monkeypatch.setenv("TRICKY", secret := "a  'b' \"c\" * $(touch ran); touch ran")
    assert rig.run(command=f"{text} > got").result is None
    assert (rig.folder / "got").read_text() == secret
    assert not (rig.folder / "ran").exists()


def test_the_shell_keeps_its_own_expansions(rig):
    run = rig.run(command="echo ${file:-none} ${env:+set} '$${env:HOME}'")
    assert run.texts == ["none ${env:HOME}"]


def test_a_secret_is_masked_in_log_message_and_result_even_across_reads(rig):
    rig.write("key", "opensesame\n")
    script = 'printf open; sleep 0.1; echo sesame; echo "[\\"$K\\"]" > "$DULY_OUTPUT_FILE"; echo "bad $K" >&2; exit 1'
    run = rig.run(command=script, env={"K": "${file:key}"})
    assert sorted(run.texts) == ["***", "bad ***"]
    assert (run.outcome.message, run.outcome.result) == ("exit code 1: bad ***", ["***"])


def test_parameters_by_hand_and_items_are_not_resolved(rig, monkeypatch):
    monkeypatch.setenv("KEY", "opensesame")
    facts = {"params": {"a": verbatim("${env:KEY}"), "b": "${env:KEY}"}}
    rig.run(facts, command='echo "$DULY_PARAM_A $DULY_PARAM_B $DULY_ITEM" > got', for_each=["${env:KEY}"])
    assert rig.words("got") == ["${env:KEY}", "opensesame", "${env:KEY}"]


def test_a_missing_home_folder_is_logged_and_the_command_starts_in_the_root(rig):
    run = rig.run(command="pwd", cwd="/no/home", env={"HOME": "/no/home"})
    assert run.texts == ["The home folder /no/home does not exist, so the command starts in /", "/"]
    assert rig.run(command="pwd", cwd="~no-such-user").ending == ("failed", "could_not_start")
