"""The graph of tasks, and that of one run's steps."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Literal

from duly.errors import NotFound
from duly.model.runs.business_date import BusinessDate, local_date
from duly.model.runs.state import RunState
from duly.model.tasks.step_paths import PlacedStep
from duly.model.tasks.steps import step_graph
from duly.model.validation.names import did_you_mean
from duly.service.context import TopicService, business_date_of, storable
from duly.service.explain.mermaid import flowchart
from duly.service.runs.pinned import pinned
from duly.service.runs.step_order import explained
from duly.service.views import View
from duly.store.definitions import revisions, shared_definitions, tasks
from duly.store.history import graph
from duly.store.runs import progress, runs
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.timing.instants import DAY
from duly.transitions.definitions import catalog, parsed


class GraphNode(View):
    """A task, or a step."""

    name: str
    state: str | None = None
    """That of its run or step. None if it has no run for the date, or if the run ended before the step."""
    reason: str | None = None
    message: str | None = None
    run_id: int | None = None
    paused: bool = False


class GraphEdge(View):
    """`target` waits for `source`."""

    source: str
    target: str
    kind: Literal["event", "condition", "follows", "step"]
    label: str
    """What it waits for, such as `on failed` or `if succeeded`."""


class Graph(View):
    """What waits for what, and how each stands."""

    business_date: date
    nodes: list[GraphNode]
    edges: list[GraphEdge]

    def mermaid(self) -> str:
        """Return it as a Mermaid flowchart."""
        return flowchart(self.business_date, self.nodes, self.edges)


class GraphService(TopicService):
    def graph(
        self,
        task: str | None = None,
        *,
        project: str | None = None,
        business_date: date | str | None = None,
        all: bool = False,
    ) -> Graph:
        """Return the tasks that events, conditions and followed windows join, each with its run of a business date.

        `task` keeps that task and all before and after it. `project` keeps its tasks and their direct neighbours.
        `all` adds the tasks that nothing joins. The date is by default the latest on which one of the tasks ran.
        """
        with self.ctx.read() as tx:
            edges = list(_task_edges(tx, set(tasks.names(tx, self.ctx.visibility()))))
            names = self._tasks_of(tx, project)
            if task is not None:
                names = {self.ctx.task(tx, task).name}
                related = _before_and_after(*names, edges=edges)
                edges = [edge for edge in edges if {edge.source, edge.target} <= related]
            else:
                edges = [edge for edge in edges if edge.source in names or edge.target in names]
            joined = {name for edge in edges for name in (edge.source, edge.target)}
            rows = tasks.named(tx, joined | names if all or task is not None else joined)
            if business_date is None:
                day = graph.latest_date(tx, joined or rows, local_date(tx.now + DAY, "UTC"))
            else:
                day = business_date_of(business_date, tx.now)
            day = day or business_date_of("today", tx.now, next((row.timezone for row in rows.values()), "UTC"))
            return Graph.of(business_date=day, nodes=list(self._task_nodes(tx, rows, day)), edges=edges)

    def run_graph(self, run_id: int) -> Graph:
        """Return a run's steps as a graph, which is empty if it has none. A `task` step is replaced by its steps."""
        with self.ctx.read() as tx:
            run = self.ctx.run(tx, run_id)
            steps = pinned(tx, run).steps
            parts = {part.step: part for part in progress.parts_of(tx, run.id) if not part.item}
        flat = _FlatSteps(steps)
        nodes = []
        for placed in flat.steps:
            # A step has no record of its own if the run never entered the step that it is within.
            part = next((parts[it.path] for it in (placed, *placed.ancestors()) if it.path in parts), None)
            fields = {"state": None if run.ended_at else "waiting"}
            if part and (part.step == placed.path or part.state != "running"):
                fields = {"state": part.state, "reason": part.reason, "message": explained(part).message}
            if run.approval and run.approval.step == placed.path:
                fields = {"state": "waiting", "reason": "approval", "message": run.approval.message}
            nodes.append(GraphNode.of(name=placed.path, run_id=run.id, **fields))
        return Graph.of(business_date=run.business_date, nodes=nodes, edges=flat.edges)

    def _tasks_of(self, tx: Tx, project: str | None) -> set[str]:
        names = set(tasks.names(tx, self.ctx.visibility(project)))
        if project is not None and not names:
            known = {name for name, _ in tasks.projects_and_categories(tx, self.ctx.visibility())}
            hint = did_you_mean(storable(project, "The project's name"), known)
            raise NotFound(f"There is no task in a project {project!r}.{hint}")
        return names

    def _task_nodes(self, tx: Tx, rows: Mapping[str, TaskRecord], day: BusinessDate) -> Iterator[GraphNode]:
        pending = {run.task: run for run in sorted(graph.pending_of_date(tx, rows, day), key=_is_running)}
        for name, row in sorted(rows.items()):
            run = pending.get(name)
            if run is None or run.due_at > tx.now:  # what is planned for later hides no result
                run = runs.latest_ended(tx, name, day) or run
            if run is None or not self.ctx.actor.sees(run.project, name):
                yield GraphNode(name=name, paused=row.paused_at is not None)
                continue
            message = run.approval.message if run.approval else run.message
            fields = {"state": run.state, "reason": run.reason, "message": message, "run_id": run.id}
            yield GraphNode.of(name=name, paused=row.paused_at is not None, **fields)


def _is_running(run: RunRecord) -> bool:
    return run.state == RunState.RUNNING


def _task_edges(tx: Tx, visible: set[str]) -> Iterator[GraphEdge]:
    links = (link for role in ("event", "follows", "use") for link in shared_definitions.links_between_tasks(tx, role))
    owners = {link.owner for link in links if link.owner_kind == "task"} & visible
    rows = tasks.named(tx, owners)
    for name, body in sorted(revisions.deployed(tx, owners).items()):
        try:
            task = parsed.definition(body.definition)
            event = parsed.schedule_of(rows[name]).event if rows[name].untimed else None
        except ValueError:  # its runs fail with this
            continue
        found: list[tuple[str, str, str]] = []
        if event:
            label = f"on {event.type.replace('_', ' ')}" + (", with all" if event.all and len(event.tasks) > 1 else "")
            found += [(source, "event", label) for source in event.tasks]
        for condition in task.when:
            if condition.succeeded:
                found.append((condition.succeeded, "condition", "if succeeded" + " that date" * condition.same_date))
        found += [(source, "follows", "follows its window") for source in (task.window.follows if task.window else ())]
        for source, kind, label in dict.fromkeys(found):
            if source in visible:
                yield GraphEdge.of(source=source, target=name, kind=kind, label=label)


def _before_and_after(name: str, *, edges: Sequence[GraphEdge]) -> set[str]:
    before: dict[str, set[str]] = defaultdict(set)
    after: dict[str, set[str]] = defaultdict(set)
    for edge in edges:
        before[edge.target].add(edge.source)
        after[edge.source].add(edge.target)
    return {name, *catalog.reachable(before, name), *catalog.reachable(after, name)}


class _FlatSteps:
    """The steps that have no steps of their own, and the edges between them."""

    def __init__(self, steps: Sequence[PlacedStep]) -> None:
        self.steps: list[PlacedStep] = []
        self.edges: list[GraphEdge] = []
        self._inner: dict[str, list[PlacedStep]] = defaultdict(list)
        for placed in steps:
            if not placed.is_per_item:
                self._inner[placed.parent.path if placed.parent else ""].append(placed)
        self._add(self._inner[""])

    def _add(self, siblings: Sequence[PlacedStep]) -> tuple[list[str], list[str]]:
        """Add one task's steps. Returns the paths of those that go first, and of those that go last."""
        first, last = {}, {}
        for placed in siblings:
            if inner := self._inner.get(placed.path):
                first[placed.step.name], last[placed.step.name] = self._add(inner)
            else:
                first[placed.step.name] = last[placed.step.name] = [placed.path]
                self.steps.append(placed)
        needs = step_graph([placed.step for placed in siblings])
        for name, earlier in needs.items():
            sources = [path for each in dict.fromkeys(earlier) for path in last[each]]
            self.edges += [GraphEdge(source=a, target=b, kind="step", label="") for a in sources for b in first[name]]
        needed = {each for earlier in needs.values() for each in earlier}
        return (
            [path for name in needs if not needs[name] for path in first[name]],
            [path for name in needs if name not in needed for path in last[name]],
        )
