"""Runs that are due much later cost nothing: an application may have millions."""

from contextlib import closing, contextmanager
from datetime import timedelta

import pytest

from duly.engine.maintenance.deadline_predictor import DeadlinePredictor
from duly.engine.maintenance.expectation_monitor import ExpectationMonitor
from duly.engine.maintenance.pruner import Pruner
from duly.engine.maintenance.rescuer import Rescuer
from duly.engine.maintenance.trend_rollup import TrendAggregator
from tests.support.effort import analyze, effort
from tests.support.world import World

LATER = timedelta(days=20)


def effort_of(world, action, kinds=("read", "write")):
    spent, real = [], {name: getattr(world.store, name) for name in kinds}

    def counting(name):
        @contextmanager
        def transaction(**options):
            with real[name](**options) as tx, effort(tx) as counted:
                yield tx
            spent.append(counted.spent)

        return transaction

    with pytest.MonkeyPatch.context() as patch:
        for name in real:
            patch.setattr(world.store, name, counting(name))
        action()
    return sum(spent)


@pytest.mark.parametrize("keys", [{}, {"concurrency": 8}], ids=["serial", "concurrent"])
def test_no_loop_and_no_everyday_command_reads_them(world, keys):
    world.save(remind={"expect": {"start_within": "1h", "max_runtime": "3x"}, **keys})
    loops = (DeadlinePredictor, ExpectationMonitor, Pruner, Rescuer)
    actions = {
        "a run": lambda: (world.run("remind", key="now"), world.run("remind"), world.work()),
        "a key": lambda: (world.run("remind", key="k", due=LATER), world.runs(key="k"), world.cancel(key="k")),
        **{loop.__name__: lambda loop=loop: loop(world.store, world.settings).step() for loop in loops},
        "trends": lambda: TrendAggregator(world.store).step(),
        "list": world.tasks,
        "show": lambda: world.show("remind"),
        "why": lambda: world.why("remind"),
        "forecast": world.forecast,
        "doctor": world.doctor,
        "hold": lambda: (world.pause("remind", hold_all=True), world.resume("remind")),
    }

    def efforts_beside(count, analyzed=False):
        world.run_many("remind", [{"due": LATER, "key": f"{count}:{n}"} for n in range(count)])
        if analyzed:  # now the planner knows that nearly all runs are alike
            analyze(world.store)
        every = actions | {"follow": world.log_follower().poll}
        return {name: effort_of(world.after("1m"), action) for name, action in every.items()}

    few = efforts_beside(10)
    for many in efforts_beside(3000), efforts_beside(1, analyzed=True):
        assert {name: (few[name], spent) for name, spent in many.items() if spent > 2 * few[name] + 200} == {}


@pytest.mark.parametrize("known", [0, 10])
@pytest.mark.parametrize("keys", [{}, {"concurrency": 8}], ids=["serial", "concurrent"])
def test_no_write_reads_them_when_the_statistics_are_from_a_small_table(postgres_store_url, keys, known):
    with closing(World(postgres_store_url)) as world:
        world.save(remind=keys)
        actions = {
            "a run": lambda: (world.run("remind", key="now"), world.run("remind"), world.work()),
            "a key": lambda: (world.run("remind", key="k", due=LATER), world.cancel(key="k")),
            "hold": lambda: (world.pause("remind", hold_all=True), world.resume("remind")),
        }

        def efforts():
            return {name: effort_of(world.after("1m"), action, ["write"]) for name, action in actions.items()}

        world.run_many("remind", [{"due": LATER}] * known)
        analyze(world.store)
        few = efforts()
        world.run_many("remind", [{"due": LATER}] * 3000)
        assert {name: (few[name], spent) for name, spent in efforts().items() if spent > 2 * few[name] + 200} == {}


def test_they_crowd_no_near_run_out_of_the_forecast_and_hide_no_duration(sqlite_world):
    world = sqlite_world
    world.save(remind={})
    world.run("remind")
    claims = world.claim()
    world.after("10m").finish(claims)
    world.run_many("remind", [{"due": LATER}] * 1500)
    world.run_many("remind", [{"due": timedelta(minutes=20)}] * 2)
    assert [run.starts_at for run in world.forecast().runs] == [world.time("10:30"), world.time("10:40")]


def test_a_follower_of_the_log_sees_one_come_due_be_moved_or_be_cancelled(world):
    world.save(remind={})
    ids = {key: world.run("remind", key=key, due=LATER).id for key in ("cancelled", "moved", "due")}
    follower = world.log_follower()

    def lines():
        return [(line.run_id, line.text.split()[0].strip(".:")) for line in follower.poll()]

    assert lines() == []
    world.after("1m").cancel(key="cancelled")
    assert (lines(), lines()) == ([(ids["cancelled"], "Cancelled")], [])
    world.run("remind", key="moved", due=timedelta(0), replace=True)
    for key, wait in ("moved", "1m"), ("due", LATER):
        world.after(wait).work()
        assert (lines(), lines()) == ([(ids[key], "Started"), (ids[key], "Completed")], [])


def test_one_that_is_due_in_days_wakes_no_worker():
    world, woken = World("sqlite://"), []
    world.save(remind={})
    with closing(world), world.store.listening({"work": lambda: woken.append(True)}):
        world.run("remind", due=LATER)
        world.run_many("remind", [{"due": LATER}] * 2)
        assert woken == []
        world.run("remind", due=timedelta(minutes=30))
        world.run_many("remind", [{"due": LATER}, {}])
        assert woken == [True, True]


def test_they_do_not_count_against_a_schedules_max_queued(world):
    world.at("10:00:30").save(remind={"schedule": {"cron": "* * * * *", "max_queued": 2}})
    world.run_many("remind", [{"due": LATER}] * 5)
    for _ in range(3):
        world.after("1m").tick()
    assert [state for _, state, _, _ in world.history_of("remind")[:3]] == ["queued", "queued", "skipped"]
