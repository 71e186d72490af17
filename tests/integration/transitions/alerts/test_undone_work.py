"""Each way in which work goes undone yields one mail, however many nodes look and however often."""

from duly.engine.maintenance.rescuer import Rescuer


def settled(world, mails):
    for _ in range(3):
        mails()
        for _ in range(2):
            world.after("1m")
            mails()
        mails.restart()
    return mails()


def test_a_failure_mails_the_task_its_cause_its_node_and_the_masked_end_of_its_log(world, mails, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "hunter2-hunter2")
    command = "seq 100; echo key $KEY; exit 3"
    world.save(backup={"command": command, "env": {"KEY": "${env:SHOP_KEY}"}, "timezone": "Europe/Berlin"})
    run = world.run("backup")
    world.work(really=True)
    assert settled(world, mails) == ["backup failed"]
    for part in ("Task: backup", "Due: 2027-01-04 11:00:00 CET", "(exit_code)", f"Node: {world.worker.id}"):
        assert part in mails.text
    assert f"duly show --run {run.id}" in mails.text
    assert "  | 100\n  | key ***" in mails.text
    assert "| 50\n" not in mails.text


def test_a_timeout_mails_once(world, mails):
    world.save(slow={"command": "sleep 60", "timeout": "50ms"})
    world.run("slow")
    world.work(really=True)
    assert settled(world, mails) == ["slow failed"]
    assert "(timeout)" in mails.text


def test_a_job_that_could_not_start_mails_once(world, mails, tmp_path):
    world.save(lost={"cwd": str(tmp_path / "gone")})
    world.run("lost")
    world.work(really=True)
    assert settled(world, mails) == ["lost failed"]
    assert "(could_not_start)" in mails.text


def test_a_lost_worker_mails_once(world, mails):
    world.save(load={})
    world.run("load")
    doomed = world.add_worker()
    world.claim(worker=doomed)
    world.workers.remove(doomed)
    rescuer = Rescuer(world.store, world.settings)
    for _ in range(8):
        world.after("3s")
        rescuer.step()
    assert settled(world, mails) == ["load failed"]
    assert "(worker_lost)" in mails.text
    assert f"Node: {doomed.id}" in mails.text


def test_a_job_that_hangs_mails_once_although_it_is_also_failed(world, mails):
    world.save(hang={"expect": {"max_runtime": {"limit": "10m", "then": ["notify", "fail"]}}})
    run = world.run("hang")
    claims = world.claim()
    world.after("10m")
    assert mails() == []
    world.after("1s")
    assert mails() == ["hang ran too long"]
    assert world.show_run(run.id).stopping
    world.finish(claims, "cancelled")
    assert settled(world, mails) == ["hang ran too long"]
    assert world.history_of("hang") == [("10:00", "failed", "max_runtime", 1)]


def test_a_job_that_never_starts_mails_once(world, mails):
    world.save({"locks": {"db": 1}}, report={"locks": "db", "expect": {"start_within": "5m"}})
    world.hold_lock("db")
    world.run("report")
    assert world.after("6m").claim() == []
    assert settled(world, mails) == ["report did not start in time"]


def test_a_category_that_nobody_serves_mails_once_until_it_was_served(world, mails):
    world.drain(world.worker.id)
    world.add_worker(categories=("default",))
    world.save(a={"category": "gpu", "schedule": "every 1m"}, b={"category": "gpu", "schedule": "every 1m"})
    world.tick()
    assert mails() == []
    assert settled(world, mails) == ["No live worker serves the category gpu"]
    assert "2 runs wait" in mails.text
    gpu = world.add_worker(categories=("gpu",))
    world.after("10s")
    mails()
    world.workers.remove(gpu)
    assert len(settled(world, mails)) == 2


def test_a_host_without_a_worker_and_an_unregistered_task_are_named_but_paused_work_is_not(world, mails):
    world.save(
        far={"host": "db1"},
        own={"python": "jobs:own", "registered": True},
        held={"host": "db2", "schedule": "every 1h"},
    )
    world.run("far")
    world.run("own")
    world.tick().pause("held")
    assert sorted(settled(world, mails)) == [
        "No live worker has registered the task own",
        "No live worker on the host db1 serves the category default",
    ]


def test_a_worker_that_restarts_within_the_grace_alerts_nobody(world, mails):
    world.save(job={})
    world.run("job")
    world.after("1h").workers.clear()
    world.after("20s")
    mails()
    world.after("30s")
    mails()
    world.add_worker()
    assert settled(world, mails) == []


def test_a_machine_that_sleeps_twice_in_a_row_does_not_report_its_own_worker_missing(world, mails):
    world.save(job={})
    world.run("job")
    world.workers.clear()  # the check comes before the heartbeat each time
    for _ in range(2):
        world.after("1h")
        assert mails() == []
    world.after("1m")
    assert mails() == ["No live worker serves the category default"]
