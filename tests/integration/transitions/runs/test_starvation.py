def test_an_upstream_result_that_says_force_does_not_starve_an_unrelated_task(world):
    after_upstream = {"event": {"type": "succeeded", "tasks": ["upstream"]}}
    world.save(
        {"projects": {"books": {"serial": True}}},
        busy={"project": "books"},
        upstream={},
        follower={"project": "books", "schedule": after_upstream},
        unrelated={},
    )
    world.run("busy")
    busy = world.claim()
    world.run("upstream")
    world.finish(world.claim(), result={"force": True})
    world.tick().after("1s").run("unrelated")

    world.claim(1)
    assert [run.task for run in world.runs(state="running")] == ["unrelated", "busy"]
    assert world.finish(busy).work() == ["follower"]
