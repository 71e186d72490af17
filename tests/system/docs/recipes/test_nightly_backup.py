import os
import time

import psycopg

from tests.support.postgres import Postgres
from tests.support.waiting import wait_for


def test_a_dump_restores_and_a_failed_night_deletes_nothing(read, mail):
    with Postgres() as server:
        server.execute("create database shop")
        with psycopg.connect(server.url("shop")) as shop:
            shop.execute("create table orders as select n as id, n * 1.25 as total from generate_series(1, 1000) n")
        reader = read("recipes/nightly-backup.md")
        reader.set_clock("2027-01-04 12:00")
        reader.env |= {"PGHOST": "127.0.0.1", "PGPORT": str(server.port), "PGUSER": "duly", "SHOP_PASSWORD": "secret"}
        reader.env["PATH"] += f":{server.programs}"
        (backups := reader.folder / "backups").mkdir()

        def add_old_dump():
            (old := backups / "shop-2020-01-01.dump").touch()
            os.utime(old, (0, time.mktime((2020, 1, 1, 0, 0, 0, 0, 0, 0))))

        add_old_dump()
        reader.follow("Try it")
        assert {path.name: path.stat().st_mode & 0o777 for path in backups.iterdir()} == {"shop-2027-01-04.dump": 0o600}
        reader.follow("Restore it")
        with psycopg.connect(server.url("shop_restored")) as restored:
            assert restored.execute("select count(*), sum(total) from orders").fetchone() == (1000, 625_625)

        whole = (backups / "shop-2027-01-04.dump").read_bytes()
        (reader.folder / "cut.dump").write_bytes(whole[:-100])
        reader.type("pg_restore --file /dev/null cut.dump", status=1)

        server.stop()
        add_old_dump()
        store = reader.store()
        for attempt, instant in enumerate(["02:30:00", "02:40:30", "03:01:00"], 1):
            assert mail.subjects == []
            reader.set_clock(f"2027-01-05 {instant}")
            wait_for(lambda n=attempt: (run := store.runs()[0]).id == 2 and run.attempt == n and run.state != "running")
        wait_for(lambda: mail.mails)
        assert (mail.subjects, "pg_dump: error" in mail.mails[0].get_content()) == (["backup-shop failed"], True)
        assert sorted(path.name for path in backups.glob("*.dump")) == ["shop-2020-01-01.dump", "shop-2027-01-04.dump"]

        reader.set_clock("2027-01-05 13:01")
        wait_for(lambda: len(mail.mails) == 2)
        assert "success_every" in mail.mails[1].get_content()
    reader.assert_all_typed()
