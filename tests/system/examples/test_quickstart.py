import shutil
from pathlib import Path

from tests.support.command_line import Duly

EXAMPLE = Path(__file__).parents[3] / "examples" / "quickstart"


def test_every_task_of_the_quickstart_succeeds_and_writes_no_file(sqlite_world, tmp_path):
    world = sqlite_world
    folder = shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("__pycache__"))
    world.at("2027-01-05 12:00+00:00").apply(folder / "tasks.yaml")
    world.run("morning-check")
    assert set(world.work(really=True)) == {task.name for task in world.tasks()}
    assert {run.state for run in world.runs()} == {"succeeded"}
    assert [run.rows_read for run in world.runs("count-seconds")] == [900] * 4
    last_chunk = "[2027-01-05T11:45:00+00:00, 2027-01-05T12:00:00+00:00) holds 900 seconds."
    assert last_chunk in [line.text for line in world.logs("count-seconds")]
    assert {path.name for path in folder.iterdir()} - {"__pycache__"} == {"jobs.py", "tasks.yaml"}


def test_a_file_that_has_moved_is_served_with_the_flag_that_the_refusal_names(tmp_path):
    duly = Duly(tmp_path)
    duly("apply", EXAMPLE / "tasks.yaml")
    moved = shutil.copytree(EXAMPLE, tmp_path / "moved") / "tasks.yaml"
    with duly.process("serve", moved, "--roles", "scheduler") as refused:
        assert "Pass --overwrite" in refused.stderr.readline()
    with duly.process("serve", moved, "--roles", "scheduler", "--overwrite") as node:
        assert "Serving" in node.stderr.readline()
    assert str(moved) in duly("show", "hello").stdout
