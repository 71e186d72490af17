import sqlite3
import zipfile
from contextlib import closing

from tests.support.examples import copy_of
from tests.support.triggers import Watcher


def test_a_file_goes_from_arrival_to_the_table_and_the_archive(sqlite_world, tmp_path):
    world, folder = sqlite_world, copy_of("partner-files", tmp_path)
    sample, look = (folder / "sample.csv").read_bytes(), Watcher(world)

    def orders():
        with closing(sqlite3.connect(folder / "warehouse.db")) as warehouse:
            return warehouse.execute("SELECT order_id, customer, round(amount * 100) FROM orders ORDER BY 1").fetchall()

    world.apply(folder / "tasks.yaml")
    (folder / "in" / "orders-0104.csv").write_bytes(sample)
    assert look.settle().world.work(really=True) == ["partner-orders"]
    assert orders() == [(1001, "Müller GmbH", 124990), (1002, "Okafor & Sons", 8705), (1003, "Lee; Park", 31000)]
    with zipfile.ZipFile(folder / "archive" / "2027-01-04-run-1.zip") as archive:
        assert archive.read("orders-0104.csv") == sample

    bad = folder / "in" / "orders-0105.csv"
    bad.write_bytes(sample.replace(b"87,05", b"lots"))
    for _ in range(3):
        look.settle().world.work(really=True)
    assert (world.show_run(2).state, bad.exists(), orders()[1][2]) == ("failed", True, 8705)

    bad.write_bytes(sample.replace(b"87,05", b"90,10"))
    look.settle().world.work(really=True)
    assert (len(world.runs()), bad.exists(), orders()[1][2]) == (3, False, 9010)
