_ENTRIES = [{"task": "early", "at": "08:00"}, {"task": "load", "at": "22:00"}, {"task": "late", "at": "02:00"}]


def night(world, entries=_ENTRIES, *, start=True, tasks=None, **keys):
    """Save the tasks early, load and late, and a timetable that turns around at 06:00."""
    timetable = {"turnaround": "06:00", "entries": entries, **keys}
    world.save({"timetables": {"night": timetable}}, **{"early": {}, "load": {}, "late": {}, **(tasks or {})})
    return world.start_timetable("night") if start else None


def states(world, name="night"):
    return {entry.name: entry.state for entry in world.show_timetable(name).entries}


def purge_runs(world):
    with world.store.write() as tx:
        tx.query("DELETE FROM duly_runs WHERE ended_at IS NOT NULL")
