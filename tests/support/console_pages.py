"""The console's pages, and a night that gives each of them something to show."""

LONG_NAME = "customer-data-warehouse-nightly-incremental-load-of-orders-and-returns-for-the-northern-region"
LISTS = ["/", "/schedules", "/timeline", "/graph", "/runs", "/logs", "/tasks", "/timetables", "/calendars", "/locks"]
LISTS += ["/channels", "/connections", "/projects", "/nodes", "/users", "/tokens", "/audit", "/account", "/import"]
LISTS += ["/new-task"]
EVERY_PAGE = [*LISTS, "/schedules?open=load", "/runs/{failed}", "/runs/{asking}", "/timetables/night", "/tasks/load"]
EVERY_PAGE += ["/tasks/ledger/edit", "/tasks/digest/schedule", "/tasks/load/history"]


def after(*tasks, **more):
    return {"schedule": {"event": {"type": "succeeded", "tasks": list(tasks), "all": len(tasks) > 1}}, **more}


def a_night(world):
    """A failure, an approval, a chain, a run under way and one behind a lock. Returns the ids for `EVERY_PAGE`."""
    shared = {
        "calendars": {"work": {"holidays": "DE"}},
        "channels": {"default": {"event_log": True}},
        "connections": {"shop": "sqlite://"},
        "locks": {"db": {}},
        "timetables": {"night": {"timezone": "UTC", "entries": [{"task": "backup", "at": "22:00"}]}},
    }
    ledger = [
        {"name": "open", "command": "echo opened"},
        {"name": "sales", "command": "true", "needs": ["open"]},
        {"name": "rates", "command": "echo no rates yet >&2; false", "needs": ["open"]},
        {"name": "close", "command": "true", "needs": ["sales", "rates"]},
    ]
    payments = [{"name": "sign-off", "approve": "Send the payments?"}, {"name": "send", "command": "true"}]
    world.add_worker(["scheduler"])
    world.save(
        shared,
        orders={"schedule": "0 11 * * *"},
        stock={"schedule": "0 11 * * *", "window": {"start": "*-1h"}},
        load=after("orders", "stock", project="finance"),
        ledger=after("load", steps=ledger, project="finance"),
        statements=after("ledger", expect={"finish_by": "18:00"}, project="finance"),
        payments=after("load", steps=payments, project="finance"),
        check={"when": {"succeeded": "load"}},
        lake={"window": {"follows": "stock"}},
        backup={"locks": ["db"]},
        digest={"schedule": {"weekly": {"days": ["mon", "wed", "fri"]}, "at": ["06:30", "18:30"], "calendar": "work"}},
        **{LONG_NAME: {"schedule": "* 13-17 * * *", "project": "a-project-whose-name-is-very-long-as-well"}},
    )
    world.start_timetable("night")
    world.hold_lock("db", reason="maintenance")
    world.create_token("metrics")
    world.at("11:00").work(really=True)
    for name in ("backup", "check"):
        world.run(name)
    world.claim()
    return {"failed": world.runs("ledger")[0].id, "asking": world.runs("payments")[0].id}
