"""Which console an alert links to."""

from duly.engine.heartbeat import Heartbeat


def add_console(world, url):
    heartbeat = Heartbeat(world.store, world.settings, ["web"])
    heartbeat.console_url = url
    heartbeat.step()
    world.workers.append(heartbeat)
    return heartbeat


def fail(world, mails, task):
    world.save(**{task: {}})
    run = world.run(task)
    world.work("failed")
    mails()
    return run.id


def test_a_console_that_others_can_reach_comes_first_while_it_lives(world, mails):
    add_console(world, "http://127.0.0.1:9001")
    shared = add_console(world, "http://front.example:9002")
    assert f"http://front.example:9002/runs/{fail(world, mails, 'a')}" in mails.text
    world.workers.remove(shared)
    world.after("10m")
    assert f"http://127.0.0.1:9001/runs/{fail(world, mails, 'b')}" in mails.text
