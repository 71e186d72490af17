import sqlite3
import zipfile
from contextlib import closing

from tests.support.waiting import wait_for


def test_a_good_file_is_loaded_and_a_bad_one_changes_nothing(read, mail):
    reader = read("recipes/partner-file.md")

    def ended(number):
        return wait_for(lambda: [run.state for run in store.runs(state="ended") if run.id == number])[0]

    def cents():
        with closing(sqlite3.connect(reader.folder / "warehouse.db")) as warehouse:
            return dict(warehouse.execute("select order_id, round(amount * 100) from orders"))

    def waiting():
        return [path.name for path in reader.folder.glob("in/*.csv")]

    reader.follow("Try it", slice(3))
    store = reader.store()
    wait_for(lambda: "not complete" in reader.follow("Try it", slice(3, 4)), "`why` to see the file")
    assert store.runs() == []
    reader.follow("Try it", slice(4, None))
    assert (ended(1), cents(), waiting()) == ("succeeded", {1001: 124990, 1002: 8705}, [])
    assert (store.show_run(1).rows_read, store.show_run(1).rows_written) == (2, 2)
    with zipfile.ZipFile(next(reader.folder.glob("archive/*-run-1.zip"))) as archive:
        assert archive.read("monday.csv") == b"order_id;amount\n1001;1249,90\n1002;87,05\n"

    reader.follow("When a file is bad")
    assert (ended(2), list(cents()), waiting()) == ("failed", [1001, 1002], ["tuesday.csv"])
    assert store.show_run(2).rows_written == 0
    assert "1004" in wait_for(lambda: mail.mails)[0].get_content()

    reader.follow("Load the corrected file")
    assert (ended(3), cents(), waiting()) == ("succeeded", {1001: 124990, 1002: 8705, 1003: 31000, 1004: 500}, [])
    reader.assert_all_typed()
