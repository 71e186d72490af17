from duly.engine.worker.loop import Worker
from tests.support.waiting import wait_for


def test_a_run_that_is_claimed_after_a_reload_gets_the_new_code_before_any_heartbeat(world, tmp_path):
    world.save(job={"python": "jobs:version", "folder": str(tmp_path)})
    worker = Worker(world.store, world.settings, world.worker, world.launcher)

    def result_of(source):
        (tmp_path / "jobs.py").write_text(f"def version():\n    return {source}\n")
        world.reload()
        run = world.run("job")
        worker.look_for_work()
        wait_for(lambda: (worker.step(), world.show_run(run.id).ended_at)[1])
        return world.show_run(run.id).result

    assert [result_of(1), result_of(22)] == [1, 22]
    worker.close()
