"""A project's limits: who sets them, and their checks on saving and on the worker. None of this needs root."""

import json

import pytest

from duly.errors import BadValue, Forbidden, InvalidDefinition
from duly.model.permissions import Actor
from duly.transitions.definitions import catalog

LIMITS = {"run_as": "web", "secrets": ["WEB_*"], "connections": ["web-db"], "hosts": ["web*"]}


def limit(world, **limits):
    return world.save({"projects": {"web": limits}})


def refusal(world, shared=None, **tasks):
    with pytest.raises(InvalidDefinition) as raised:
        world.save(shared, **{name: {"project": "web", **keys} for name, keys in tasks.items()})
    return str(raised.value)


def ending(world, task="job"):
    world.run(task)
    world.work(really=True)
    return (run := world.runs(task)[0]).state, run.message


@pytest.mark.parametrize("actor", [Actor("ed", "editor"), Actor("wes", "admin", frozenset({"web"}))])
@pytest.mark.parametrize("key", LIMITS)
def test_only_an_admin_of_all_projects_sets_or_lifts_a_limit(sqlite_world, actor, key):
    world, other = sqlite_world, sqlite_world.acting_as(actor)
    with pytest.raises(Forbidden):
        other.define({"projects": {"web": {key: LIMITS[key]}}})
    limit(world, **{key: LIMITS[key]})
    with pytest.raises(Forbidden):
        other.define({"projects": {"web": {}}})
    with pytest.raises(Forbidden):
        other.delete("web", kind="project")
    assert other.define({"projects": {"web": {key: LIMITS[key]}}}).unchanged == 1


def test_an_editor_changes_the_other_keys_but_cannot_prune_the_limits(sqlite_world, tmp_path):
    editor = sqlite_world.acting_as(Actor("ed", "editor"))
    (file := tmp_path / "tasks.yaml").write_text("projects: {web: {secrets: WEB_*}}")
    sqlite_world.apply(file)
    file.write_text("projects: {web: {secrets: [WEB_*], serial: true}}")
    assert len(editor.apply(file).changes) == 1
    file.write_text("locks: {db: 1}")
    with pytest.raises(Forbidden, match="Only an admin of all projects can change 'secrets' of the project 'web'"):
        editor.apply(file, prune=True)


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"run_as": "root"}, "nothing is restricted"),
        ({"run_as": 0}, "nothing is restricted"),
        ({"secrets": "A_*, B_*"}, "several as a list"),
        ({"secrets": ["${env:A}"]}, "not a plain name"),
        ({"secrets": ["keys/*"]}, "relative path"),
    ],
)
def test_a_limit_that_would_not_do_what_it_seems_to_is_refused(sqlite_world, limits, words):
    assert words in refusal(sqlite_world, {"projects": {"web": limits}})


def test_every_violation_is_reported_with_its_line(sqlite_world, tmp_path):
    (file := tmp_path / "tasks.yaml").write_text(
        "projects: {web: {run_as: web, secrets: ['*'], hosts: [WEB*]}}\n"
        "connections: {pay: 'sqlite://'}\n"
        "tasks:\n  job:\n    project: web\n    host: db1\n    steps:\n"
        "      - {name: a, sql: {connection: pay, run: select 1}}\n"
        "      - {name: b, python: 'a:b', isolation: thread}\n"
        "      - {name: c, command: 'echo ${env:DULY_DATABASE_URL} ${env:FINE} $${env:DULY_X}'}\n"
        "  fine: {project: web, host: web1, command: 'true', user: web, description: '${env:DULY_X}'}\n"
    )
    with pytest.raises(InvalidDefinition) as raised:
        sqlite_world.apply(file)
    found = [(problem.line, problem.path) for problem in raised.value.problems]
    steps = "tasks.job.steps"
    assert found == [(6, "tasks.job.host"), (8, f"{steps}.0"), (9, f"{steps}.1.isolation"), (10, f"{steps}.2.command")]


def test_run_as_alone_gives_no_variable_and_no_function_of_a_program(sqlite_world):
    limit(sqlite_world, run_as="web")
    assert "may not read the variable HOME" in refusal(sqlite_world, job={"command": "echo ${env:HOME}"})
    assert "a function that a program declares" in refusal(sqlite_world, job={"python": "a:b", "registered": True})


def test_files_are_listed_like_variables(sqlite_world, tmp_path):
    world = sqlite_world
    limit(world, secrets=[f"{tmp_path}/web/*"])
    (tmp_path / "web").mkdir()
    (tmp_path / "web" / "key").write_text("k")
    for path in ("other", "web/../other", "/etc/hostname"):
        assert "may not read the file" in refusal(
            world, job={"env": {"X": f"${{file:{path}}}"}, "folder": str(tmp_path)}
        )
    world.save(job={"project": "web", "command": "test ${file:web/key} = k", "folder": str(tmp_path)})
    assert ending(world)[0] == "succeeded"
    world.save(job={"project": "web", "command": "echo ${file:~/key}"})
    assert "may not read the file" in ending(world)[1]


def test_new_limits_hold_for_stored_tasks_and_queued_runs(world, tmp_path, monkeypatch):
    monkeypatch.setenv("PAY_KEY", "of-finance")
    steps = [{"name": "a", "command": "touch ran"}, {"name": "b", "command": "echo ${env:PAY_KEY}"}]
    world.save(job={"project": "web", "steps": steps, "folder": str(tmp_path)})
    world.run("job")
    why = "the project web may not read the variable PAY_KEY. An admin can add it to the project's 'secrets'"
    assert limit(world, secrets=["WEB_*"]).warnings == [f"The runs of job will fail: {why}."]
    world.work(really=True)
    assert (world.runs("job")[0].message, (tmp_path / "ran").exists()) == (why, False)
    with pytest.raises(BadValue, match="PAY_KEY"):
        world.preview("job")
    limit(world, secrets=["WEB_*", "PAY_*"])
    assert ending(world)[0] == "succeeded"


def test_a_timetables_parameter_is_held_to_the_limits(sqlite_world, monkeypatch):
    world = sqlite_world
    monkeypatch.setenv("PAY_KEY", "of-finance")
    entries = [{"task": "job", "at": "10:05", "params": {"key": "${env:PAY_KEY}"}}]
    shared = {"projects": {"web": {"secrets": []}}, "timetables": {"night": {"entries": entries}}}
    world.save(shared, job={"project": "web"})
    world.start_timetable("night")
    world.at("10:05").work(really=True)
    assert "may not read the variable PAY_KEY" in world.runs("job")[0].message


def test_a_project_with_limits_shares_no_steps(world):
    world.save(inner={"project": "web"}, free={}, outer={"steps": [{"task": "inner"}]})
    (warning,) = limit(world, secrets=[]).warnings
    assert warning.startswith("The runs of outer will fail: the step 'inner' is a task of another project")
    assert "shares no steps" in ending(world, "outer")[1]
    assert "shares no steps" in refusal(world, job={"steps": [{"task": "free"}]})
    world.save(outer={"steps": [{"task": "free"}]}, job={"project": "web", "steps": [{"task": "inner"}]})
    assert ending(world)[0] == "succeeded"
    assert "it is a step of the task 'job'" in refusal(world, inner={"project": "default"})


def test_a_project_that_cannot_be_read_runs_nothing(sqlite_world):
    world = sqlite_world
    world.save({"projects": {"web": {"secrets": []}}}, job={"project": "web"})
    with world.store.write() as tx:
        tx.connection.exec_driver_sql("""UPDATE duly_definitions SET body = '{"newer_limit": 1}'""")
        catalog.changed(tx)
    assert ending(world) == ("failed", "the definition of the project web cannot be read. Apply it again")


def test_the_limits_survive_an_export(sqlite_world):
    limit(sqlite_world, **{**LIMITS, "connections": []})
    assert json.loads(sqlite_world.export(format="json"))["projects"] == {"web": {**LIMITS, "connections": []}}


def test_a_project_with_limits_is_not_pruned_from_under_its_tasks(world, tmp_path):
    (file := tmp_path / "projects.yaml").write_text("projects: {web: {run_as: web}, shop: {serial: true}}")
    world.apply(file)
    world.save(job={"project": "web", "command": "id"}, other={"project": "shop", "command": "id"})
    file.write_text("")
    with pytest.raises(InvalidDefinition, match="'web' cannot be removed: job would run without its run_as"):
        world.apply(file, prune=True)
    world.delete("job")
    assert "The project 'shop' loses its settings, and still has other." in world.apply(file, prune=True).warnings
    assert world.definitions("project") == []


def test_an_undefined_project_is_pointed_out_where_others_have_limits(sqlite_world):
    def warnings(project):
        return " ".join(sqlite_world.save(job={"project": project, "command": "id"}).warnings)

    assert warnings("shop") == ""
    limit(sqlite_world, run_as="web")
    assert "'wbe' is not defined, so its tasks have no limits, such as 'run_as'. Did you mean 'web'?" in warnings("wbe")
    assert "'shop' is not defined" in warnings("shop")
    assert warnings("web") == warnings("default") == ""


def test_a_limited_editor_is_told_what_concerns_every_project(sqlite_world):
    editor = sqlite_world.acting_as(Actor("wes", "editor", frozenset({"web"})))
    with pytest.raises(Forbidden, match=r"a\.cron:1: .* a crontab's MAILTO makes, concerns every project"):
        editor.import_text("MAILTO=a@example.com\n@daily backup\n", label="a.cron", project="web")
