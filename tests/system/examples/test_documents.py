from tests.support.examples import copy_of


def test_one_bad_letter_takes_the_whole_export_back(sqlite_world, tmp_path):
    world, folder = sqlite_world, copy_of("documents", tmp_path)

    def files(name):
        return sorted(path.stem for path in (folder / name).rglob("*") if path.is_file())

    letters = [f"{number:02}" for number in range(20)]
    (folder / "inbox").mkdir()
    for name in letters:
        (folder / "inbox" / f"{name}.txt").write_text(f"Invoice {name}\nTea & coffee\n")
    (folder / "inbox" / "empty.txt").touch()
    world.apply(folder / "tasks.yaml")

    assert world.tick().claim(worker=world.add_worker(categories=("default",))) == []
    world.worker = world.add_worker(categories=("documents",))
    assert world.work(really=True) == ["export"]
    assert "empty.txt" in world.runs(state="failed")[0].message
    assert [files(name) for name in ("inbox", "batch", "outbox", "done")] == [[*letters, "empty"], [], [], []]

    (folder / "inbox" / "empty.txt").unlink()
    world.after("1m").work(really=True)
    assert [files(name) for name in ("inbox", "batch", "outbox", "done")] == [[], [], letters, letters]
    assert "Tea &amp; coffee" in (folder / "outbox" / "07.html").read_text()

    world.after("1m").work(really=True)
    assert [run.state for run in world.runs()] == ["skipped", "succeeded", "failed"]
