"""The list of tasks. It parses no task's definition and loads few modules, so that it is quick."""

from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from duly.model.permissions import Actor, Visibility
from duly.model.runs.state import RunState, TaskState
from duly.service.context import TopicService, checked_page, one_of, storable
from duly.service.views import Instant, Page, View
from duly.store.definitions import shared_definitions, task_list, tasks
from duly.store.definitions.task_list import ListedTask, TaskFilter
from duly.store.transaction import Tx
from duly.timing.instants import span

if TYPE_CHECKING:
    from duly.service.timetables.next_starts import TimetableStarts

SortKey = Literal[
    "name", "pipeline", "mode", "schedule", "state", "last_run", "errors", "next_run", "data_through", "project",
    "category",
]  # fmt: skip


class TaskView(View):
    """A task as the list shows it."""

    name: str
    state: TaskState
    schedule: str | None
    """In words, with the timetables that start it."""
    last_run: Instant | None
    next_run: Instant | None
    errors: int
    data_through: Instant | None
    pipeline: str
    mode: Literal["continuous", "run once"] | None
    last_run_id: int | None
    last_state: RunState | None
    project: str
    category: str
    timezone: str
    revision: int | None
    """The deployed one."""
    draft: int | None
    undeployed: bool
    source: str
    version: int
    """Changes with each saving, so that an edit of an older state can be refused."""
    paused_at: Instant | None
    paused_by: str | None
    pause_reason: str | None
    paused_until: Instant | None = None
    """The end of the current pause, if it has one."""
    schedule_timezone: str | None = None
    """The zone of the schedule's times, which may differ from the task's."""
    pause_holds_all: bool = False
    """Until a resume, the runs that people and programs queue are held too. A timed pause has its own `holds_all`."""


class Facets(View):
    """The values that the list of tasks can be filtered by."""

    states: dict[str, int]
    projects: list[str]
    categories: list[str]


class Choices(NamedTuple):
    """The names to choose from. They are quicker to read than Facets, which count the tasks in each state."""

    projects: list[str]
    categories: list[str]
    tasks: list[str]


def timetable_starts(tx: Tx) -> "TimetableStarts | None":
    """Load when timetables start each task, or return None if there is no timetable."""
    if not shared_definitions.any_of(tx, "timetable"):
        return None
    from duly.service.timetables.next_starts import TimetableStarts

    return TimetableStarts(tx)


def with_timetables(wanted: TaskFilter, planned: "TimetableStarts | None") -> TaskFilter:
    return replace(wanted, timetabled=planned.active()) if planned else wanted


def task_fields(listed: ListedTask, planned: "TimetableStarts | None", actor: Actor) -> dict[str, object]:
    """Return the fields of a TaskView."""
    row = listed.task
    fields = {**row._asdict(), **listed._asdict()}
    fields |= {"undeployed": row.draft is not None, "source": row.written_by, "version": row.changed_at}
    fields["schedule_timezone"] = tasks.run_template(row).timezone if row.rule else None
    if planned and row.name in planned and row.revision is not None:
        words = planned.words(row.name, named=actor.projects is None)
        times = (row.next_run, None if row.paused_at else next(planned.starts(row.name), None))
        fields["schedule"] = f"{listed.schedule}; {words}" if listed.schedule else words
        fields["schedule_timezone"] = fields["schedule_timezone"] or planned.timezone(row.name)
        fields["next_run"] = min(filter(None, times), default=None)
    return fields


class TaskListService(TopicService):
    def tasks(
        self,
        text: str | None = None,
        *,
        state: str | None = None,
        project: str | None = None,
        category: str | None = None,
        sort: str = "name",
    ) -> list[TaskView]:
        """List the tasks whose name holds `text`. A `sort` key with a leading minus sorts downward."""
        return self.task_page(text, state=state, project=project, category=category, sort=sort, limit=None).items

    def task_page(
        self,
        text: str | None = None,
        *,
        state: str | None = None,
        project: str | None = None,
        category: str | None = None,
        sort: str = "name",
        errors_within: timedelta = timedelta(days=1),
        limit: int | None = 50,
        offset: int = 0,
    ) -> Page[TaskView]:
        """Return one page of `tasks`, with the total."""
        checked_page(limit, offset)
        wanted = TaskFilter(
            text=text and storable(text, "The text"),
            state=state and one_of(state, get_args(TaskState), "state"),
            visible=self.ctx.visibility(project),
            category=category and storable(category, "The category"),
        )
        key = one_of(sort.removeprefix("-"), get_args(SortKey), "sort key")
        with self.ctx.read() as tx:
            since, planned = tx.now - span(errors_within), timetable_starts(tx)
            wanted = with_timetables(wanted, planned)
            starts = planned.first_starts() if planned and key == "next_run" else None
            rows = task_list.page(
                tx,
                tx.now,
                wanted,
                errors_since=since,
                sort=key,
                descending=sort[0] == "-",
                limit=limit,
                offset=offset,
                starts=starts,
            )
            total = len(rows) if limit is None and not offset else task_list.count(tx, tx.now, wanted)
            return Page(items=[TaskView.of(**task_fields(row, planned, self.ctx.actor)) for row in rows], total=total)

    def facets(self) -> Facets:
        """Return the values that the list can be filtered by."""
        with self.ctx.read() as tx:
            visible = self.ctx.actor.visibility
            wanted = with_timetables(TaskFilter(visible=visible), timetable_starts(tx))
            states = task_list.count_by_state(tx, tx.now, wanted)
            projects, categories = _projects_and_categories(tx, visible)
        return Facets(states=states, projects=projects, categories=categories)

    def choices(self, *, max_tasks: int = 0) -> Choices:
        """Return the names that a filter or a form offers, with those of the first so many tasks."""
        with self.ctx.read() as tx:
            visible = self.ctx.actor.visibility
            return Choices(*_projects_and_categories(tx, visible), tasks.names(tx, visible, limit=max_tasks))


def _projects_and_categories(tx: Tx, visible: Visibility) -> tuple[list[str], list[str]]:
    pairs = tasks.projects_and_categories(tx, visible)
    return sorted({project for project, _ in pairs}), sorted({category for _, category in pairs})
