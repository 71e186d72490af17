from tests.support.command_line import row


def test_why_names_who_paused_and_the_command_that_mends_it(duly):
    duly.save(backup={"command": "true", "schedule": "30 2 * * *"})
    duly("pause", "backup", "--reason", "disk swap")
    sentence, command = duly("why", "backup").stdout.splitlines()
    assert "disk swap" in sentence
    assert command.strip() == "duly resume backup"
    assert duly.json("why", "backup")["cause"] == "paused"


def test_why_answers_for_a_time_and_refuses_an_unknown_task(duly):
    duly.save(backup={"command": "true", "schedule": "30 2 * * *"})
    assert duly.json("why", "backup", "--at", "2020-01-05 02:30")["cause"] == "not_saved"
    assert "backup" in duly("why", "bakcup", status=1).stderr


def test_the_forecast_lists_chains_and_summarises_frequent_tasks(duly):
    duly.save(
        load={"command": "true", "schedule": "30 2 * * *"},
        report={"command": "true", "schedule": {"event": {"type": "succeeded", "tasks": ["load"]}}},
        poll={"command": "true", "schedule": "every 1s"},
    )
    found = duly.json("forecast", "--for", "2d")
    assert [run["task"] for run in found["runs"]] == ["load", "report", "load", "report"]
    shown = duly("forecast", "--for", "2d").stdout
    assert (shown.count(" 11:30:00  load"), row(shown, "poll")[1]) == (2, "Every 1s")
    assert "report" not in duly("forecast", "load").stdout


def test_an_empty_forecast_says_so(duly):
    assert "Nothing will run until" in duly("forecast").stderr


def test_a_queued_run_says_what_it_waits_for(duly):
    duly.save(load={"command": "true", "category": "heavy"})
    run = duly.json("run", "load")["id"]
    assert "heavy" in row(duly("runs").stdout, run)[-1]
    assert "heavy" in duly("show", "--run", run).stdout.split("Waits for")[1]
    assert "heavy" in duly.json("runs")[0]["waiting"]


def test_the_graph_is_mermaid(duly):
    duly.save(load={"command": "true"}, post={"command": "true", "when": {"succeeded": "load"}}, alone={"command": "x"})
    run = duly.json("run", "load")["id"]
    assert duly("graph").stdout.splitlines()[2:] == [
        '    n1["load<br>queued"]',
        '    n2["post"]',
        '    n1 -.->|"if succeeded"| n2',
    ]
    assert len(duly.json("graph", "--all")["nodes"]) == 3
    assert "has no steps" in duly("graph", "--run", run).stderr
    assert "cannot be combined with" in duly("graph", "load", "--run", run, status=2).stderr
