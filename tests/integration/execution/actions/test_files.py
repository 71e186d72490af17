import itertools
import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from duly.execution.actions.errors import ActionFailed
from tests.support.actions import Stopped

START = {"in/a.csv": "a", "in/deep/b.csv": "b", "in/c.txt": "c", "in/.hidden.csv": "h", "out/a.csv": "old"}
ACTIONS = [
    {"action": "delete"},
    {"action": "copy", "to": "out", "overwrite": True},
    {"action": "move", "to": "out", "overwrite": True},
    {"action": "archive", "to": "out/all.zip"},
]


def files(**options):
    return "files", {"folder": "in", "glob": "**/*.csv", **options}


def tree(folder):
    return {str(path.relative_to(folder)): path.read_text("latin-1") for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def start(tmp_path):
    for name, text in START.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)


def test_move_keeps_the_folders_and_takes_only_what_matches(act, tmp_path):
    assert act(*files(action="move", to="in/done/{due_at:%Y}"))["files"] == 2
    assert act(*files(action="move", to="in/done/{due_at:%Y}"))["files"] == 0
    expected = {"done/2027/a.csv": "a", "done/2027/deep/b.csv": "b", "c.txt": "c", ".hidden.csv": "h"}
    assert tree(tmp_path / "in") == expected


def test_delete_goes_by_age(act, tmp_path):
    os.utime(tmp_path / "in/a.csv", (0, 0))
    assert act(*files(action="delete", older_than="30d"), "preview") == [f"delete {tmp_path}/in/a.csv"]
    assert tree(tmp_path) == START
    act(*files(action="delete", older_than="30d"))
    assert START.keys() - tree(tmp_path).keys() == {"in/a.csv"}


def test_a_clash_of_names_changes_nothing(act, tmp_path):
    with pytest.raises(ActionFailed, match=r"a\.csv exists, with other contents"):
        act(*files(action="move", to="out"))
    assert tree(tmp_path) == START


@pytest.mark.parametrize("ending", ["zip", "tar.gz"])
def test_an_archive_never_overwrites_or_packs_an_earlier_one(act, tmp_path, ending):
    os.utime(tmp_path / "in/a.csv", (0, 0))
    act(*files(action="archive", to=f"in/all.{ending}"))
    act(*files(action="archive", to=f"in/all.{ending}", glob="*"))
    for name, expected in ("all", {"a.csv": "a", "deep/b.csv": "b"}), ("all-2", {"c.txt": "c"}):
        shutil.unpack_archive(tmp_path / f"in/{name}.{ending}", tmp_path / name)
        assert tree(tmp_path / name) == expected
    assert tree(tmp_path / "in").keys() == {f"all.{ending}", f"all-2.{ending}", ".hidden.csv"}


def test_an_archive_among_its_own_kind_still_takes_them(act, tmp_path):
    (tmp_path / "in/x.log.gz").write_text("x")
    assert act(*files(action="archive", to="in/all.tar.gz", glob="*.gz"))["files"] == 1


def test_links_lead_nowhere(act, tmp_path):
    (tmp_path / "in/link").symlink_to(tmp_path / "out")
    (tmp_path / "in/link.csv").symlink_to(tmp_path / "out/a.csv")
    (tmp_path / "to").mkdir()
    (tmp_path / "to/deep").symlink_to(tmp_path / "out")
    with pytest.raises(ActionFailed, match="through a link"):
        act(*files(action="copy", to="to"))
    for pattern in "**", "link/*", "*/*":
        act(*files(action="delete", glob=pattern))
    for item in "in/link/a.csv", "link.csv", "../out/a.csv", str(tmp_path / "out/a.csv"):
        with pytest.raises(ActionFailed, match="not a plain file inside"):
            act(*files(action="delete", glob=None), item=item)
    assert tree(tmp_path / "out") == {"a.csv": "old"}


def test_each_item_is_moved_and_undone_by_itself(act, tmp_path):
    move = files(action="move", to="new", glob=None)
    for item in "in/a.csv", str(tmp_path / "in/c.txt"):
        act(*move, item=item, atomic=True)
    act(*move, "undo", item="in/a.csv", atomic=True)
    act(*move, "commit", item=str(tmp_path / "in/c.txt"), atomic=True)
    assert tree(tmp_path / "new") == {"c.txt": "c"}
    assert act(*files(action="delete", glob="{item}.csv"), item="*")["files"] == 0
    assert (tmp_path / "in/a.csv").exists()


@pytest.mark.parametrize("options", ACTIONS)
def test_commit_leaves_no_trash(act, tmp_path, options):
    act(*files(**options), atomic=True)
    act(*files(**options), "commit", atomic=True)
    assert tree(tmp_path) != START
    assert not list(tmp_path.rglob(".duly*"))


@pytest.mark.parametrize("options", ACTIONS)
def test_undo_restores_everything_wherever_the_run_or_the_undo_was_cut_short(act, tmp_path, monkeypatch, options):
    def cutting(function):
        def cut(*arguments, **keywords):
            if next(steps) == last_step:
                raise Stopped
            return function(*arguments, **keywords)

        return cut

    for name in "rename", "replace", "unlink", "mkdir":
        monkeypatch.setattr(Path, name, cutting(getattr(Path, name)))
    for last_step in itertools.count():
        steps = itertools.count()
        try:
            act(*files(**options), atomic=True)
            act(*files(**options), "undo", atomic=True)
        except Stopped:
            act(*files(**options), "undo", atomic=True, attempt=2)
        assert tree(tmp_path) == START
        assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.csv"]
        if next(steps) <= last_step:
            break
    assert last_step > 4


def test_undo_does_not_overwrite_a_newer_file(act, tmp_path):
    act(*files(action="delete"), atomic=True)
    (tmp_path / "in/a.csv").write_text("newer")
    with pytest.raises(ActionFailed, match="a new file has its name"):
        act(*files(action="delete"), "undo", atomic=True)
    assert {"a", "newer"} <= set(tree(tmp_path / "in").values())


@pytest.mark.skipif(sys.platform != "linux", reason="macOS refuses such a name")
@pytest.mark.parametrize("ending", ["zip", "tar", "tar.gz"])
def test_an_archive_keeps_the_bytes_of_names_that_are_not_utf8(act, tmp_path, ending):
    names = {b"caf\xe9.bin", "café.bin".encode(), b"d\xe8s/a.bin"}
    for name in names:
        (path := tmp_path / "in" / os.fsdecode(name)).parent.mkdir(exist_ok=True)
        path.write_bytes(name)
    assert act(*files(action="archive", to=f"all.{ending}", glob="**/*.bin"))["files"] == 3
    if ending == "zip":
        with zipfile.ZipFile(tmp_path / "all.zip") as archive:
            is_utf8 = 0x800  # without this flag Python reads a name as code page 437
            found = {
                it.filename.encode("utf-8" if it.flag_bits & is_utf8 else "cp437"): archive.read(it)
                for it in archive.infolist()
            }
    else:
        with tarfile.open(tmp_path / f"all.{ending}") as archive:
            found = {os.fsencode(it.name): archive.extractfile(it).read() for it in archive}
    assert found == {name: name for name in names}
