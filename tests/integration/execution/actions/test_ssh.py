"""The `ssh` action against a real sshd. The far side is another account of this machine."""

import json
import os
import shutil
from contextlib import suppress

import psutil
import pytest

from duly.execution.preview import preview
from duly.timing.instants import SECOND
from tests.support.postgres import free_port
from tests.support.proxy import Proxy
from tests.support.rig import Rig, is_gone
from tests.support.sshd import Sshd
from tests.support.waiting import need_program, wait_for

pytestmark = pytest.mark.slow

# One process of each kind that must be found: plain, in a group of its own, deaf to TERM, and a daemon.
FAMILY = """
trap 'echo tidied; exit 1' TERM
sleep 300 & echo $!
timeout 300 sleep 300 & echo $!
(trap '' TERM; exec env -i sleep 300) & echo $!
(setsid sh -c 'trap "" TERM; echo $$; exec sleep 300' &)
echo $$
wait
"""


@pytest.fixture(scope="module")
def sshd():
    with Sshd(shell=True, AcceptEnv="TMPDIR PATH") as server:
        yield server


@pytest.fixture
def rig(sshd, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", sshd.client_path(tmp_path))
    with Rig(tmp_path, kill_after=1) as made:
        yield made


@pytest.fixture
def far(sshd, request):
    """A folder that the far side may write to."""
    folder = sshd.home / f"{abs(hash(request.node.name))}"
    folder.mkdir()
    shutil.chown(folder, sshd.user)
    return folder


@pytest.fixture
def proxy(sshd):
    with Proxy(sshd.port) as made:
        yield made


def on(command, **options):
    return {"host": "web1", "command": command, **options}


def family_of(run):
    def pids():
        return [int(text) for text in run.texts if text.isdecimal()]

    wait_for(lambda: len(pids()) == 5, "the remote processes to start")
    return pids()


def test_the_command_gets_the_runs_values_exactly_and_nothing_of_the_workers(rig, sshd, far, monkeypatch):
    odd = 'it\'s "$(id)" `id` \\n %s ü\n\n'
    monkeypatch.setenv("OF_THE_WORKER", "x")
    monkeypatch.setenv("BYTES", os.fsdecode(bytes(range(1, 256))))
    (folder := far / "a 'b' $c").mkdir(0o777)
    folder.chmod(0o777)
    command = 'cat > stdin; printf %s "$ODD" > odd; printf %s "$BYTES" > bytes; env > env; id -un; echo warned >&2'
    keys = {"env": {"ODD": odd, "BYTES": "${env:BYTES}"}, "params": {"days": 3}, "stdin": odd * 20_000}
    run = rig.run(ssh=on(command), cwd=str(folder), **keys)
    assert (run.result, run.outcome.exit_code) == (None, 0)
    assert sorted((line.level, line.text) for line in run.lines) == [("info", sshd.user), ("warning", "warned")]
    assert ((folder / "stdin").read_text(), (folder / "odd").read_text()) == (odd * 20_000, odd)
    assert (folder / "bytes").read_bytes() == bytes(range(1, 256))
    variables = (folder / "env").read_text(errors="replace").splitlines()
    assert {"DULY_TASK=job", f"DULY_RUN_ID={run.id}", "DULY_PARAM_DAYS=3"} <= set(variables)
    assert not [each for each in variables if each.startswith(("OF_THE_WORKER", "duly_"))]


def test_a_list_is_a_program_with_its_arguments_and_starts_at_home(rig, sshd):
    run = rig.run(ssh=on(["sh", "-c", 'printf "%s|" "$@" "$PWD"; cat', "sh", "a b", "$HOME", "", "{item}"]))
    assert run.texts == [f"a b|$HOME||{{item}}|{os.path.expanduser(f'~{sshd.user}')}|"]  # noqa: PTH111


def test_no_secret_is_on_any_command_line_or_in_the_log(rig, far, monkeypatch):
    secret = os.urandom(8).hex()
    rig.write("secret", secret)
    command = 'read -r input; echo "$input $A $DULY_PARAM_B" ${file:secret}; until [ -e go ]; do sleep 0.05; done'
    reference = "${file:secret}"
    run = rig.start(ssh=on(command), cwd=str(far), env={"A": reference}, params={"b": reference}, stdin=reference)
    assert wait_for(lambda: run.texts) == ["*** *** *** ***"], "output comes while the command runs"
    lines = [" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"])]
    assert any("read -r input" in line for line in lines) and not any(secret in line for line in lines)
    (far / "go").touch()
    assert run.wait().result is None


def test_results_and_measures_travel_both_ways_and_leave_no_files(rig, far):
    command = 'cat "$DULY_RESULTS_FILE" > "$DULY_OUTPUT_FILE"; echo read=7 > "$DULY_METRICS_FILE"; ls -A "$TMPDIR"'
    result = {"text": "ü" * 3000}
    first = {"name": "first", "command": f"echo '{json.dumps(result)}' > $DULY_OUTPUT_FILE"}
    run = rig.run(steps=[first, {"name": "far", "ssh": on(command, options={"SetEnv": f"TMPDIR={far}"})}])
    assert (run.result["far"], run.outcome.measures.rows_read) == ({"first": result}, 7)
    assert (len(run.texts), list(far.iterdir())) == (1, [])
    assert rig.run(ssh=on('yes 1 | head -c 300000 > "$DULY_OUTPUT_FILE"')).ending == ("failed", "bad_result")


def test_a_command_runs_where_no_file_can_be_made(rig):
    run = rig.run(ssh=on('echo "[$DULY_OUTPUT_FILE]"', options={"SetEnv": "TMPDIR=/nowhere"}))
    assert (run.result, run.texts[0]) == (None, "[]")
    assert run.texts[1].startswith("Nothing can be written to /nowhere on web1")


def test_all_output_arrives_even_with_no_last_line_end(rig):
    run = rig.run(ssh=on("seq 3000; printf end; printf oops >&2; exit 3"))
    assert [line.text for line in run.lines if line.level == "info"] == [*map(str, range(1, 3001)), "end"]
    assert (*run.ending, run.outcome.exit_code, run.outcome.message) == ("failed", "exit_code", 3, "exit code 3: oops")


def test_pipefail_and_exit_codes_apply_on_the_far_side(rig):
    run = rig.run(ssh=on("(exit 24) | cat"), pipefail=True, exit_codes={24: "warning"})
    assert (*run.ending, run.outcome.exit_code) == ("succeeded", "warning", 24)


def test_a_remote_255_is_an_exit_code_whatever_it_prints(rig):
    run = rig.run(ssh=on("echo 'ssh: connect to host db port 22: Connection refused' >&2; exit 255"))
    assert (*run.ending, run.outcome.exit_code) == ("failed", "exit_code", 255)


@pytest.mark.parametrize("fault", ["closed port", "unknown key", "changed key", "wrong user"])
def test_a_failure_to_connect_has_its_own_reason(rig, sshd, far, fault):
    known = {"unknown key": "", "changed key": f"under-test {(sshd.folder / 'client.pub').read_text()}"}
    if fault in known:
        rig.write("known_hosts", known[fault])
    options = {"closed port": {"port": free_port()}, "wrong user": {"user": "no-such-user"}}.get(fault, {})
    run = rig.run(ssh=on(f"touch {far}/ran", **options))
    assert (*run.ending, run.outcome.exit_code, list(far.iterdir())) == ("failed", "connection", None, [])
    words = {"closed port": "Connection refused", "wrong user": "Permission denied"}.get(fault, "Host key verification")
    assert run.outcome.message.startswith("cannot connect to ") and words in run.outcome.message


@pytest.mark.parametrize("options", [{"Typo": 1}, {"Compression": "perhaps"}])
def test_a_bad_option_is_no_failure_to_connect(rig, sshd, options):
    assert rig.run(ssh=on("true", options=options)).ending == ("failed", "could_not_start")


def test_a_server_that_never_answers_is_a_failure_to_connect_or_is_cancelled_at_once(rig, proxy):
    proxy.hold()
    assert rig.run(ssh=on("true", port=proxy.port, max_silence="2s")).ending == ("failed", "connection")
    run = rig.run(ssh=on("true", port=proxy.port, max_silence="1h"), timeout="0.3s")
    assert (run.outcome.message, run.outcome.retry_after) == ("timed out after 300ms", None)


def test_the_tasks_own_key_and_options_win_over_the_config(rig, sshd):
    config = (rig.folder / "ssh_config").read_text().replace("/client", "/none").replace("Port ", "Port 1\n#")
    rig.write("ssh_config", config + "RequestTTY force\nRemoteCommand false\n")
    shutil.copy(sshd.folder / "client", rig.folder / "key")
    rig.write("known_hosts")
    options = {"StrictHostKeyChecking": "accept-new", "Compression": True}
    assert rig.run(ssh=on("test ! -t 1", port=sshd.port, identity_file="key", options=options)).result is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cwd": "no such"}, "web1 has no folder no such that this account may enter"),
        ({"env": {"A-B": "x"}}, "a shell cannot set the variable 'A-B'"),
        ({"env": {"A": "${env:NOT_SET_HERE}"}}, "${env:NOT_SET_HERE} cannot be resolved"),
    ],
)
def test_what_keeps_the_command_from_starting_is_named(rig, far, keys, message):
    run = rig.run(ssh=on(f"touch {far}/ran"), **keys)
    assert (run.ending, list(far.iterdir())) == (("failed", "could_not_start"), [])
    assert run.outcome.message.startswith(message)


def test_an_account_without_a_shell_and_a_worker_without_ssh_are_named(rig, tmp_path, monkeypatch):
    (folder := tmp_path / "other").mkdir()
    with Sshd(shell=True, ForceCommand="echo Not available. >&2") as server:
        monkeypatch.setenv("PATH", os.defpath)
        monkeypatch.setenv("PATH", server.client_path(folder))
        assert rig.run(ssh=on("true")).outcome.message == "web1 does not start /bin/sh for this account: Not available."
        monkeypatch.setenv("PATH", str(folder))
        assert rig.run(ssh=on("true")).outcome.message.startswith("the worker has no ssh on its PATH")


@pytest.mark.parametrize("field", ["host", "user", "port"])
def test_an_item_is_never_taken_for_an_option_or_for_code(rig, field):
    rig.write("bin/ssh", '#!/bin/sh\necho "$@" >> started\n')
    items = ["-oProxyCommand=touch hit", "-V", "a b", "a;b", "$(id)", "`id`", "a\nb", "x@-y", "", "%d", "ssh://a"]
    run = rig.run(ssh=on("true", **{field: "{item}"}), for_each=items)
    assert ([part.reason for part in run.records.values()], rig.words("started")) == (["could_not_start"] * 11, [])


def test_a_parameters_secret_does_not_become_a_host(rig):
    rig.write("secret", "web1")
    run = rig.run(ssh=on("true", host="{where}"), params={"where": "${file:secret}"})
    assert run.outcome.message.startswith("'${file:secret}' is not a host")


def test_a_rollout_stops_at_the_host_that_is_down_and_goes_on_from_there(rig, sshd, far, proxy):
    items = [{"name": f"web{n}", "port": proxy.port if n == 2 else sshd.port} for n in (1, 2, 3)]
    ssh = on('echo "$DULY_ITEM" | cut -d \\" -f 4 >> trail', host="{item.name}", port="{item.port}")
    proxy.target = free_port()
    run = rig.run(ssh=ssh, cwd=str(far), for_each={"items": items, "parallel": 1, "max_failures": 1})
    assert (run.ending, (far / "trail").read_text().split()) == (("failed", "items_failed"), ["web1"])
    proxy.target = sshd.port
    assert (run.again().result, (far / "trail").read_text().split()) == (None, ["web1", "web2", "web3"])


def test_a_dry_run_names_each_host(rig):
    run = rig.prepare(ssh=on("uptime", host="{item}", user="app"), for_each=["web1", "-x"])
    lines = preview(run.task, run.job(), rig.launcher, {})
    assert lines[2] == "  run uptime on app@web1 (in ~)" and lines[4].startswith("  would fail: '-x' is not a host")


def test_a_cancel_ends_every_remote_process_before_the_run_ends(rig, far):
    bystander = rig.start(ssh=on("echo up; until [ -e go ]; do sleep 0.05; done"), cwd=str(far))
    run = rig.start(ssh=on(FAMILY, options={"SetEnv": f"TMPDIR={far}"}))
    pids = family_of(run)
    wait_for(lambda: bystander.texts)
    assert (run.cancel().ending, run.outcome.message) == (("cancelled", "by_hand"), None)
    assert (all(map(is_gone, pids)), "tidied" in run.texts, list(far.iterdir())) == (True, True, [])
    (far / "go").touch()
    assert bystander.wait().result is None


def test_a_timeout_ends_the_command(rig):
    run = rig.run(ssh=on("echo $$; exec sleep 300"), timeout="3s")
    assert (run.outcome.message, is_gone(int(run.texts[0]))) == ("timed out after 3s", True)


def test_with_only_a_shell_and_sleep_the_group_is_still_ended(rig, far):
    (far / "sleep").symlink_to(shutil.which("sleep"))
    run = rig.start(ssh=on("trap '' TERM; sleep 300 & echo $!; wait", options={"SetEnv": f"PATH={far}"}))
    pid = int(wait_for(lambda: run.texts)[0])
    assert run.cancel().ending == ("cancelled", "by_hand")
    wait_for(lambda: is_gone(pid))
    assert rig.run(ssh=on("exit 4", options={"SetEnv": f"PATH={far}"})).outcome.exit_code == 4


@pytest.mark.parametrize("fault", ["cut", "stall"])
def test_a_broken_connection_ends_every_remote_process_and_holds_the_retry_back(rig, proxy, fault):
    run = rig.start(ssh=on(FAMILY, port=proxy.port, max_silence="3s"))
    pids = family_of(run)
    getattr(proxy, fault)()
    assert (*run.wait().ending, run.outcome.exit_code) == ("failed", "connection_lost", None)
    assert (run.outcome.retry_after, "has not confirmed the end" in run.outcome.message) == (4 * SECOND, True)
    wait_for(lambda: all(map(is_gone, pids)), "the remote processes to end")


def test_a_quiet_command_outlasts_max_silence(rig):
    assert rig.run(ssh=on("sleep 5", max_silence="3s")).result is None


def test_what_the_command_leaves_in_the_background_lives_on_and_holds_nothing_up(rig):
    run = rig.run(ssh=on("sleep 300 & echo $!; echo $PPID"))
    left, shell = map(int, run.texts)
    try:

        def session():
            return [each for each in psutil.pids() if _session_of(each) == shell and not is_gone(each)]

        wait_for(lambda: session() == [left], "all else in the session to end")
        assert run.result is None
    finally:
        psutil.Process(left).kill()


def _session_of(pid):
    with suppress(OSError):
        return os.getsid(pid)


def test_the_command_has_default_signals_and_may_signal_its_own_group(rig):
    assert rig.run(ssh=on("kill -INT $$; echo survived")).outcome.exit_code == 130
    run = rig.run(ssh=on("trap '' TERM; kill 0; exit 7"))
    assert (run.outcome.exit_code, run.texts) == (7, [])


@pytest.mark.parametrize("shell", ["dash", "bash", "busybox sh", "ksh", "mksh", "zsh --emulate sh"])
def test_other_shells_run_and_stop_a_command_alike(rig, tmp_path, monkeypatch, shell):
    program = need_program(shell.split()[0]) + shell.removeprefix(shell.split()[0])
    (folder := tmp_path / "other").mkdir()
    monkeypatch.setenv("PATH", os.environ["PATH"].partition(":")[2])
    with Sshd(shell=True, ForceCommand=f"exec {program} -s") as server:
        monkeypatch.setenv("PATH", server.client_path(folder))
        run = rig.run(ssh=on('cat; echo 1 > "$DULY_OUTPUT_FILE"; exit 3'), stdin="a\\n'b")
        assert (run.texts, run.outcome.exit_code, run.outcome.result) == (["a\\n'b"], 3, 1)
        pids = family_of(run := rig.start(ssh=on(FAMILY)))
        assert (run.cancel().outcome.message, all(map(is_gone, pids))) == (None, True)
