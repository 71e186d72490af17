import random
from datetime import date
from itertools import combinations

import pytest

from duly.errors import NotFound
from duly.model.permissions import Actor
from duly.service.explain.graph import Graph, GraphEdge, GraphNode
from duly.web.pages.graph_layout import WIDTH, draw


def after(*tasks, type="succeeded", **more):
    return {"schedule": {"event": {"type": type, "tasks": list(tasks)}}, **more}


def states(graph):
    return {node.name: node.state for node in graph.nodes}


def edges(graph):
    return [(edge.source, edge.target, edge.kind) for edge in graph.edges]


@pytest.fixture
def night(world):
    world.save(
        load={"schedule": "30 23 * * *", "window": {"start": "*-1h"}, "project": "data"},
        post=after("load"),
        page=after("load", type="failed"),
        check={"when": {"succeeded": "post", "same_date": True}},
        lake={"window": {"follows": "load"}, "project": "data"},
        alone={"expect": {"start_within": {"limit": "1h", "then": {"run": "check"}}}},
    )
    return world


def test_events_conditions_and_followed_windows_join_tasks(night):
    assert edges(night.graph()) == [
        ("post", "check", "condition"),
        ("load", "lake", "follows"),
        ("load", "page", "event"),
        ("load", "post", "event"),
    ]
    assert "alone" not in states(night.graph()) and "alone" in states(night.graph(all=True))
    assert list(states(night.graph("post"))) == ["check", "load", "post"]
    assert list(states(night.graph("alone"))) == ["alone"]
    assert list(states(night.graph(project="data"))) == ["lake", "load", "page", "post"]
    with pytest.raises(NotFound, match="Did you mean 'data'"):
        night.graph(project="date")


def test_each_task_shows_its_run_of_the_date_and_the_morning_shows_last_night(world):
    world.save(load={"schedule": "30 23 * * *"}, post=after("load"), page=after("load", type="failed"))
    world.at("23:30").work()
    world.at("2027-01-05 23:30").finish(world.tick().claim(), "failed")
    graph = world.at("2027-01-06 07:00").tick().graph()
    assert (graph.business_date, states(graph)) == (
        date(2027, 1, 5),
        {"load": "failed", "page": "queued", "post": None},
    )
    assert states(world.graph(business_date="2027-01-04")) == {"load": "succeeded", "page": None, "post": "succeeded"}


def test_a_run_under_way_is_shown_and_one_planned_for_later_hides_no_result(world):
    world.save(a={}, b=after("a"))
    failed = world.run("a")
    world.work("failed")
    world.run("a", due="*+2h")
    assert world.graph().nodes[0].run_id == failed.id
    running = world.run("a")
    world.claim()
    assert (world.graph().nodes[0].state, world.graph().nodes[0].run_id) == ("running", running.id)


def test_a_limited_caller_sees_no_trace_of_other_tasks(night):
    limited = night.acting_as(Actor("lim", "viewer", frozenset({"default"})))
    assert edges(limited.graph(all=True)) == [("post", "check", "condition")]
    assert "load" not in limited.graph("post").model_dump_json()


def test_a_runs_graph_has_the_steps_within_steps_and_their_states(world):
    def step(name, command="true", **more):
        return {"name": name, "command": command, **more}

    inner = [step("x"), step("y", "false")]
    outer = [
        step("z", needs=["inner", "side"]),
        step("a"),
        {"task": "inner", "needs": ["a"]},
        step("side", needs=["a"]),
    ]
    world.save(inner={"steps": inner}, job={"steps": outer}, plain={})
    run = world.run("job")
    assert set(states(world.run_graph(run.id)).values()) == {"waiting"}
    world.work(really=True)
    graph = world.run_graph(run.id)
    assert states(graph) == {
        "z": "skipped", "a": "succeeded", "inner/x": "succeeded", "inner/y": "failed", "side": "succeeded",
    }  # fmt: skip
    pairs = {edge[:2] for edge in edges(graph)}
    assert pairs == {("a", "inner/x"), ("inner/x", "inner/y"), ("inner/y", "z"), ("a", "side"), ("side", "z")}
    assert [each.step for each in world.show_run(run.id).steps] == ["z", "a", "inner", "inner/x", "inner/y", "side"]
    assert world.run_graph(world.run("plain").id).nodes == []


def test_mermaid_keeps_a_name_as_text():
    nodes = [GraphNode(name="end", state="failed"), GraphNode(name='a"]<b>#`_x_y')]
    edge = GraphEdge(source="end", target=nodes[1].name, kind="condition", label="if succeeded")
    assert Graph(business_date=date(2027, 1, 4), nodes=nodes, edges=[edge]).mermaid().splitlines() == [
        "flowchart LR",
        "    %% Business date 2027-01-04",
        '    n1["end<br>failed"]',
        '    n2["a#34;#93;#60;b#62;#35;#96;#95;x_y"]',
        '    n1 -.->|"if succeeded"| n2',
        "    classDef failed fill:#c5302f,color:#fff",
        "    class n1 failed",
    ]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("with_cycles", [False, True])
def test_no_two_of_200_boxes_overlap_and_only_a_cycle_points_back(seed, with_cycles):
    chance = random.Random(seed)
    names = [f"{'n' * chance.randint(1, 60)}{number}" for number in range(200)]
    pairs = [chance.sample(range(200), 2) for _ in range(chance.randint(50, 300))]
    found = [
        GraphEdge(source=names[a], target=names[b], kind="event", label="")
        for a, b in (pairs if with_cycles else map(sorted, pairs))
    ]
    drawings = draw(Graph(business_date=date(2027, 1, 4), nodes=[GraphNode(name=it) for it in names], edges=found))
    assert sorted(box.node.name for each in drawings for box in each.boxes) == sorted(names)
    assert sum(len(each.lines) for each in drawings) == len(found)
    for drawing in drawings:
        left = {box.node.name: box.x for box in drawing.boxes}
        for one, other in combinations(drawing.boxes, 2):
            assert abs(one.x - other.x) > WIDTH or one.y + one.height < other.y
        assert all(0 <= box.y <= drawing.height - box.height and box.x >= 0 for box in drawing.boxes)
        for line in drawing.lines:
            assert line.is_backward == (left[line.edge.source] >= left[line.edge.target])
            assert with_cycles or not line.is_backward
