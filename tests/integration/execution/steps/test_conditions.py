from tests.support.waiting import wait_for


def test_an_unmet_condition_skips_the_run_until_it_holds(rig):
    run = rig.run(command="echo ran", when=[{"command": "true"}, {"file_exists": "in/*.csv", "wait": "1h"}])
    assert (*run.ending, run.outcome.message) == ("skipped", "condition", "no file matches in/*.csv")
    assert (run.outcome.unmet, run.has_begun, run.texts) == (run.task.when[1], False, [])
    rig.write("in/a.csv")
    assert (run.again().result, run.has_begun, run.texts) == (None, True, ["ran"])


def test_a_command_that_fails_or_hangs_is_unmet(rig):
    assert "exit code 2" in rig.run(command="true", when={"command": "exit 2"}).outcome.message
    assert rig.run(command="true", timeout="0.1s", when={"command": "sleep 600"}).ending == ("skipped", "condition")


def test_a_check_that_cannot_start_is_a_failure_not_a_silent_skip(rig):
    for condition in ({"command": ["no-such-program"]}, {"file_exists": "${env:NOT_SET}"}):
        assert rig.run(command="true", when=condition).ending == ("failed", "could_not_start")


def test_a_check_can_be_cancelled(rig):
    run = rig.start(command="true", when={"command": "echo looking; sleep 600"})
    wait_for(lambda: run.texts)
    assert run.cancel().ending == ("cancelled", "by_hand")
