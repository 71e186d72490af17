import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from duly.execution.actions.files.writers import Writers
from tests.support.waiting import wait_for

ACTIONS = [
    {"action": "delete"},
    {"action": "copy", "to": "out"},
    {"action": "move", "to": "out"},
    {"action": "archive", "to": "out/all.zip"},
    {"action": "archive", "to": "out/all.tar.gz"},
]


@pytest.fixture
def live(tmp_path):
    (tmp_path / "in").mkdir()
    for name in "done.log", "live.log":
        (tmp_path / "in" / name).write_text("first\n")
        os.utime(tmp_path / "in" / name, (0, 0))
    return tmp_path / "in/live.log"


def arrived(tmp_path):
    for archive in list(tmp_path.glob("out/all*")):
        shutil.unpack_archive(archive, tmp_path / "out")
        archive.unlink()
    return sorted(path.name for path in tmp_path.glob("out/*"))


@pytest.mark.parametrize("options", ACTIONS)
@pytest.mark.parametrize("is_owner", [True, False])
def test_a_file_that_is_open_for_writing_waits_for_a_later_run(act, tmp_path, live, options, is_owner, monkeypatch):
    if not is_owner:
        monkeypatch.setattr(Writers, "_ask_kernel", lambda *_: None)
    files = "files", {"folder": "in", **options}
    with live.open("a") as output:
        writer = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=output)
    with writer, (tmp_path / "in/done.log").open():
        assert act(*files, "preview")[-1] == f"{live} is open for writing, so it is left out"
        result = act(*files)
        writer.communicate(b"later\n")
    assert (result["files"], result["left_out"], live.read_text()) == (1, 1, "first\nlater\n")
    assert act.warnings() == [f"{live} is open for writing, so it is left out"]
    assert arrived(tmp_path) == ["done.log"] * ("to" in options)
    assert "left_out" not in act(*files)
    assert arrived(tmp_path) == ["done.log", "live.log"] * ("to" in options)


def test_no_line_is_lost_from_a_writer_that_opens_the_file_for_each(act, tmp_path, live):
    script = "import sys, time\nwhile True:\n with open(sys.argv[1], 'a') as f: f.write('more\\n')\n time.sleep(0.01)"
    with subprocess.Popen([sys.executable, "-c", script, live]) as writer:
        try:
            wait_for(lambda: "more" in live.read_text())
            act("files", {"folder": "in", **ACTIONS[3]})
        finally:
            writer.kill()
    assert (arrived(tmp_path), live.read_text()[:6]) == (["done.log"], "first\n")


@pytest.mark.parametrize("options", ACTIONS[1:])
@pytest.mark.parametrize("change", ["grows", "shrinks", "goes"])
def test_a_file_that_changes_while_it_is_read_reaches_no_target(act, tmp_path, live, options, change, monkeypatch):
    def changing(function):
        def call(*arguments, **keywords):
            if live in arguments:
                live.unlink() if change == "goes" else live.write_text("first\nlater\n" if change == "grows" else "")
            return function(*arguments, **keywords)

        return call

    for owner, name in (shutil, "copy2"), (os, "link"), (tarfile.TarFile, "add"), (zipfile.ZipInfo, "from_file"):
        monkeypatch.setattr(owner, name, changing(getattr(owner, name)))
    assert act("files", {"folder": "in", **options})["files"] == 1
    assert (arrived(tmp_path), live.exists()) == (["done.log"], change != "goes")
    assert str(live) in act.warnings()[0]


@pytest.mark.parametrize(("options", "old"), [(ACTIONS[1], "live.log"), (ACTIONS[3], "all.zip")])
def test_an_atomic_run_keeps_what_a_changing_file_was_to_replace(act, tmp_path, live, options, old, monkeypatch):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / old).write_text("old")
    for owner, name in (shutil, "copy2"), (shutil, "copyfileobj"):
        monkeypatch.setattr(owner, name, lambda *_: live.write_text("changed"))
    files = "files", {"folder": "in", "glob": "live.log", "overwrite": True, **options}
    assert act(*files, atomic=True) == {"files": 0, "bytes": 0, "left_out": 1}
    act(*files, "commit", atomic=True)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["old"]
