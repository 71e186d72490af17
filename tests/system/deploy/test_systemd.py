import shlex
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

import duly
from tests.support.postgres import free_port
from tests.support.user_programs import DULY, lines, running
from tests.support.waiting import need_program, wait_for

UNIT = Path(__file__).parents[3] / "deploy" / "duly.service"
TASKS = """
tasks:
  long: {command: "for i in $(seq 1200); do test -e go && exit; sleep 0.05; done; exit 1", schedule: every 1h}
  quick: {command: "true"}
"""


class Unit:
    """Does what systemd's manual says of these keys, with the unit's paths moved to a folder."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.text = UNIT.read_text().replace("/opt/duly/bin/duly", DULY)
        self.text = self.text.replace("/var/lib/duly", str(folder)).replace("/etc/duly", str(folder))
        self.variables = dict(each.split("=", 1) for each in self.values("Environment"))
        self.store = duly.Scheduler(self.variables["DULY_DATABASE_URL"])
        self.port = str(free_port())

    def values(self, key):
        return [line.partition("=")[2] for line in self.text.splitlines() if line.startswith(f"{key}=")]

    def start(self):
        (command,) = self.values("ExecStart")
        process = running(self.folder, *shlex.split(command), DULY_PORT=self.port, **self.variables)
        self.main = self.stack.enter_context(process)
        wait_for(lambda: [node for node in self.store.nodes() if node.pid == self.main.pid and node.worker])

    def execute(self, key):
        for command in self.values(key):
            words = shlex.split(command.removeprefix("-").replace("$MAINPID", str(self.main.pid)))
            subprocess.run(words, env=self.variables, cwd=self.folder, check=True)

    def stop(self, signal_key):
        assert self.values("KillMode") == ["process"]
        self.execute("ExecStop")
        self.main.send_signal(signal.Signals[self.values(signal_key)[0]])


@pytest.fixture
def unit(tmp_path):
    need_program("/bin/kill")
    (tmp_path / "tasks.yaml").write_text(TASKS)
    with ExitStack() as stack:
        unit = Unit(tmp_path, stack)
        unit.start()
        wait_for(lambda: unit.store.runs("long", state="running"))
        yield unit
        (tmp_path / "go").touch()
    wait_for(lambda: not unit.store.nodes())


def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    need_program("systemd-analyze")
    copy = tmp_path / UNIT.name
    copy.write_text(Unit(tmp_path, None).text)
    done = subprocess.run(["systemd-analyze", "verify", copy], capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if UNIT.name in line]) == (0, [])


def test_a_restart_is_back_at_work_while_the_old_job_still_runs(unit):
    unit.stop("RestartKillSignal")
    assert unit.main.wait(30) == 0
    unit.start()
    assert unit.store.wait(unit.store.run("quick").id).state == "succeeded"
    (long,) = unit.store.runs("long", state="running")
    (unit.folder / "go").touch()
    ended = unit.store.wait(long.id)
    assert (ended.state, ended.attempt, ended.worker) == ("succeeded", 1, long.worker)


def test_a_reload_applies_the_file_and_a_stop_waits_for_the_job(unit):
    (unit.folder / "tasks.yaml").write_text(TASKS + "  added: {command: date}\n")
    unit.execute("ExecReload")
    assert "added" in [task.name for task in unit.store.tasks()]
    unit.stop("KillSignal")
    wait_for(lambda: any("Stopping once" in line for line in lines(unit.folder / "output.log")))
    with pytest.raises(subprocess.TimeoutExpired):
        unit.main.wait(0.5)
    (unit.folder / "go").touch()
    assert unit.main.wait(30) == 0
    assert [run.state for run in unit.store.runs("long")] == ["succeeded"]
