"""An editor who is limited to projects can neither use another project's tasks nor learn of them."""

import pytest

from duly.errors import Forbidden, InvalidDefinition
from duly.model.permissions import Actor

TRUE = {"command": "true"}


def after(task):
    return {"schedule": {"event": {"type": "succeeded", "tasks": [task]}}}


REFERENCES = {
    "step": lambda name: {"steps": [{"name": "it", "task": name}], "window": {}},
    "event": lambda name: {**TRUE, **after(name), "window": {}},
    "condition": lambda name: {**TRUE, "when": {"succeeded": name}},
    "reaction": lambda name: {**TRUE, "expect": {"max_runtime": {"limit": "1s", "then": {"run": name}}}},
    "follows": lambda name: {**TRUE, "window": {"follows": name}},
}


@pytest.fixture
def world(sqlite_world):
    sqlite_world.save(payroll={"project": "finance", "window": {}}, own={"project": "web", "window": {}})
    return sqlite_world


def save(world, draft=False, **tasks):
    tasks = {name: {"project": "web", "timezone": "UTC", **keys} for name, keys in tasks.items()}
    return world.acting_as(Actor("wes", "editor", frozenset({"web"}))).define({"tasks": tasks}, draft=draft)


def refusal(world, **tasks):
    with pytest.raises(InvalidDefinition) as raised:
        save(world, **tasks)
    return str(raised.value)


@pytest.mark.parametrize("draft", [False, True])
@pytest.mark.parametrize("kind", REFERENCES)
def test_a_hidden_task_is_as_unknown_as_one_that_does_not_exist(world, kind, draft):
    hidden = refusal(world, draft=draft, mine=REFERENCES[kind]("payroll"))
    assert hidden == refusal(world, draft=draft, mine=REFERENCES[kind]("nothing")).replace("nothing", "payroll")
    assert "unknown task 'payroll'" in hidden
    assert "payroll" not in refusal(world, mine=REFERENCES[kind]("payrol"), other=REFERENCES[kind]("own"))
    save(world, draft=draft, mine=REFERENCES[kind]("own"))


@pytest.mark.parametrize("kind", REFERENCES)
def test_a_reference_that_an_admin_has_made_cannot_be_saved_again_or_copied(world, kind):
    world.save(mine={**REFERENCES[kind]("payroll"), "project": "web"})
    assert "outside your projects" in refusal(world, mine={**REFERENCES[kind]("payroll"), "env": {"A": "b"}})
    with pytest.raises(InvalidDefinition):
        world.acting_as(Actor("wes", "editor", frozenset({"web"}))).clone("mine", "copy")
    save(world, mine=TRUE)


def test_a_visible_package_does_not_lend_out_its_hidden_steps(world):
    world.save(both={"project": "web", "window": {}, "steps": [{"task": "payroll"}]})
    text = refusal(world, mine={"window": {}, "steps": [{"task": "both"}]})
    assert "outside your projects" in text and "payroll" not in text


@pytest.mark.parametrize(
    ("theirs", "change"),
    [
        ({"window": {"follows": "own"}}, TRUE),
        ({"steps": [{"task": "own"}], "window": {}}, {"python": "a:b", "registered": True}),
        (after("own"), {**TRUE, **after("last")}),
    ],
)
def test_a_change_that_would_break_a_hidden_task_is_refused_without_its_name(world, theirs, change):
    world.save(payroll={"project": "finance", **theirs}, last={"project": "web", **after("payroll")})
    text = refusal(world, own=change)
    assert "outside your projects" in text and "payroll" not in text


def test_no_warning_names_a_hidden_task(world):
    world.save(plain={"project": "web"}, payroll={"project": "finance", "window": {}, **after("plain")})
    world.save(last={"project": "web", **after("payroll")})
    applied = save(world, plain={**TRUE, "window": {}}, mine={**TRUE, "window": {}, **after("last")})
    assert applied.warnings == []


def test_the_name_of_another_projects_removed_task_stays_taken(world):
    world.delete("payroll", "own")
    with pytest.raises(Forbidden, match="is taken"):
        save(world, payroll=TRUE)
    save(world, own=TRUE)


def test_a_timetable_that_may_start_a_hidden_task_as_a_reaction_is_hidden(world):
    entry = {"task": "own", "at": "22:00", "expect": REFERENCES["reaction"]("payroll")["expect"]}
    world.save({"timetables": {"night": {"entries": [entry]}}})
    assert world.acting_as(Actor("wes", "editor", frozenset({"web"}))).timetables() == []
