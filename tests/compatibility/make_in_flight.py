"""Writes stores/0001-in-flight.*: a store with runs in every state, and what Duly 0.1 shows for it and does with it.

This runs against the release (commit b8caea5), not against this checkout, and imports the release's modules:

    cd CHECKOUT_OF_THE_RELEASE && PYTHONPATH=. .venv/bin/python PATH_OF_THIS_FILE
"""

import itertools
import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from unittest import mock

from in_flight import transcript

STORES = Path(__file__).with_name("stores")
GATED, BUSY = {"locks": ["gate"]}, {"project": "books", "locks": ["db"]}
CHUNKED = {"window": {"start": "*-3h", "max": "1h"}}
UNDO = {"command": "echo undone"}
ATOMIC = {"atomic": True, "steps": [{"name": name, "command": "true", "undo": UNDO} for name in "ab"]}
ENTRIES = [{"task": "entry", "at": "11:05", "expect": {"finish_by": "11:09"}}, {"task": "hurried", "at": "22:00"}]
SHARED = {
    "channels": {name: {"mail": f"mailto://localhost?to={name}@example.com"} for name in ("default", "ops")},
    "projects": {"books": {"serial": True}},
    "timetables": {"night": {"timezone": "Europe/Berlin", "turnaround": "06:00", "entries": ENTRIES}},
}
TASKS = {
    "overlapping": {"schedule": {"every": "1m", "overlap": "skip", "end": "2027-01-04T10:07:00Z"}},
    "holder": BUSY,
    "waiter": {"locks": ["db"]},
    "forced": {"project": "books", **GATED},
    "upstream": {},
    "follower": {"project": "books", **GATED, "schedule": {"event": {"type": "succeeded", "tasks": ["upstream"]}}},
    "drafted": {"command": "echo deployed"},
    "verbatim": {"command": 'echo "$DULY_PARAM_TEXT"', "params": {"text": "plain"}},
    "member": {"command": "echo pinned"},
    "package": {"steps": [{"task": "member"}]},
    "catching-up": CHUNKED,
    "backfilled": CHUNKED,
    "flaky": {"command": 'echo "try $DULY_ATTEMPT"; test $DULY_ATTEMPT = 3', "retries": {"count": 2, "delay": "4m"}},
    "retried": {**GATED, "expect": {"finish_by": "10:03"}},
    "conditional": {"when": [{"file_exists": "/no/such/file", "wait": "15m", "poll": "8m"}]},
    "cancelled": {},
    "atomic": ATOMIC,
    "fatal": ATOMIC,
    "entry": GATED,
    "hurried": {"when": [{"file_exists": "/no/such/file"}]},
    "stale": {"expect": {"success_every": "2m"}},
    "stale-ops": {"expect": {"success_every": "20m"}, "notify": {"to": "ops"}},
    "stale-quiet": {"expect": {"success_every": "20m"}, "notify": {"to": []}},
    "purged": {"command": "echo gone"},
}


def released(name):
    """Imports by name, so that renaming a module in this checkout leaves this file alone."""
    module, _, member = name.partition(":")
    return getattr(import_module(module), member)


def fill(world):
    def claim(task, worker=world.worker):
        worker.claimant = replace(worker.claimant, only_task=task, only_until=10**6)
        (claimed,) = world.tick().claim(1, worker)
        return claimed

    def start(task, worker=world.worker):
        world.run(task)
        return claim(task, worker)

    def lose(worker):
        world.workers.remove(worker)
        with world.store.write() as tx:
            released("duly.store.nodes:set_state")(tx, [worker.id], "lost")
            released("duly.transitions.rescue:rescue")(tx, tx.now, 0)

    def save(shared=None, draft=False, **tasks):
        world.save(shared, draft=draft, **{name: {**keys, "folder": "/"} for name, keys in tasks.items()})

    save(SHARED, **TASKS)
    world.start_timetable("night")
    claim("overlapping")
    start("holder")
    world.run("waiter")
    world.finish(start("retried"), "failed")
    world.hold_lock("gate", reason="upgrade")
    world.perform(start("flaky"))
    world.perform(start("conditional"))
    world.finish(start("catching-up"))
    world.backfill("backfilled", "*-9h", "*-6h")
    world.finish(claim("backfilled"))
    world.finish(start("upstream"), result={"force": True, "draft": True, "expect": 1})
    for task, losses in ("atomic", 1), ("fatal", 5):
        run = world.run(task)
        for _ in range(losses):
            claim(task, worker := world.add_worker())
            with world.store.write() as tx:
                part = released("duly.model.outcome:Part")("a", "", "succeeded", 1, started_at=tx.now, ended_at=tx.now)
                released("duly.store.journal:save_parts")(tx, run.id, [part])
            lose(worker)
    claim("fatal")  # its sixth worker is lost in the upgrade, and a run is recovered only five times
    for _ in range(6):
        world.after("1m").tick()
    world.perform(claim("flaky"))
    world.cancel(start("cancelled").run.id, reason="not today")
    world.retry(world.runs("retried")[0].id)  # after 10:03, so its deadline is tomorrow
    world.run("forced", force=True)
    world.run("verbatim", params={"text": "${env:PATH}"})
    world.run("package")
    save(member={"command": "echo changed"})
    save(draft=True, drafted={"command": "echo draft"})
    world.run("drafted", draft=True)
    world.run_timetable_entry("night", "hurried")
    released("duly.engine.watch:Watcher")(world.store, world.settings).step()
    for _ in range(3):  # these take the highest ids of runs and logs
        world.perform(start("purged"))
    world.delete("purged")
    world.purge("purged", keep=0)


def write(url, dump):
    world_class, numbers = released("tests.support.world:World"), itertools.count(1)
    names = {"_boot": lambda: ("a boot", 60.0), "_new_id": lambda _: f"old-{next(numbers)}"}
    with mock.patch.multiple("duly.engine.presence", **names), closing(world_class(url)) as world:
        fill(world)
    (STORES / f"0001-in-flight.{url.partition(':')[0]}.sql").write_text(dump())
    with closing(world_class(url)) as world:
        parts = "duly.engine.rescue:Rescuer", "duly.engine.watch:Watcher"
        return transcript(world, [released(part)(world.store, world.settings) for part in parts])


def main():
    with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(f"{folder}/store.db")) as database:
        on_sqlite = write(f"sqlite:///{folder}/store.db", lambda: "\n".join(database.iterdump()) + "\n")
    with released("tests.support.postgres:Postgres")() as server:
        command = [server.programs / "pg_dump", "--inserts", "--no-owner", server.url()]
        noise = re.compile(r"(?m)^(--.*|\\.*|SET .*|)\n")
        on_postgres = write(server.url(), lambda: noise.sub("", subprocess.check_output(command, text=True)))
    (STORES / "0001-in-flight.txt").write_text("\n".join(on_sqlite) + "\n")
    assert on_postgres == on_sqlite, set(on_postgres) ^ set(on_sqlite)


if __name__ == "__main__":
    main()
