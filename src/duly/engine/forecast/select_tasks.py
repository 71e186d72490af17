"""Chooses the tasks that a forecast simulates. The rarest go first, so that frequent ones crowd out no nightly one."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from duly.model.tasks.resources import decode_locks, project_lock, task_lock
from duly.model.timetables.periods import parse_start_time
from duly.model.timetables.spec import TimetableSpec
from duly.store import snapshot
from duly.store.definitions import shared_definitions, tasks
from duly.store.snapshot import Candidate
from duly.store.timetables import timetables
from duly.store.transaction import Tx
from duly.timing.instants import DAY, Micros, span
from duly.transitions.definitions import catalog, parsed

RUNS_A_DAY = 1000
MAX_RUNS = 5000
RUNS_OF_ONE_TASK_A_DAY = 150


@dataclass(slots=True)
class TaskSelection:
    """The tasks and timetables that a forecast simulates within its budget of runs, and those left out."""

    until: Micros
    budget: int
    max_per_task: int
    asked: set[str] = field(default_factory=set)
    """The tasks to report on."""
    simulated: set[str] = field(default_factory=set)
    """Those whose own schedule is simulated. Some are there only because they trigger or delay an asked one."""
    timetables: set[str] = field(default_factory=set)
    others: set[str] = field(default_factory=set)
    """Those whose queued runs count."""
    left_out: list[str] = field(default_factory=list)
    """With the rarest first."""
    timetables_left_out: list[str] = field(default_factory=list)


def choose(tx: Tx, now: Micros, until: Micros, is_asked: Callable[[str, str], bool], *, alone: bool) -> TaskSelection:
    """Select the tasks. `is_asked` takes a task and its project; a task asked about `alone` gets more runs."""
    known = catalog.current(tx)
    days = max(1, -((now - until) // DAY))
    budget = min(MAX_RUNS, RUNS_A_DAY * days)
    selection = TaskSelection(until, budget, budget // 2 if alone else min(budget // 2, RUNS_OF_ONE_TASK_A_DAY * days))
    active = {
        name: known.timetables[name]
        for name, state in timetables.everything(tx).items()
        if state.period_id and name in known.timetables
    }
    found = {each.name: each for each in snapshot.candidates(tx, until)}
    more = {*snapshot.queued_tasks(tx, until), *(entry.task for spec in active.values() for entry in spec.entries)}
    for name, row in tasks.named(tx, more - found.keys()).items():
        found[name] = Candidate(name, row.project, row.required_locks)
    selection.asked = {name for name, each in found.items() if is_asked(name, each.project)}
    upstream, downstream = _dependencies(tx)
    selection.others = _related(tx, selection.asked, found, upstream)

    def weight(name: str) -> int:
        return 1 + len(catalog.reachable(downstream, name) & selection.others) if name in downstream else 1

    for name, spec in sorted(active.items()):
        if any(entry.task in selection.others for entry in spec.entries):
            periods, total = _entry_counts(spec, until - now)
            if periods <= selection.max_per_task and total <= budget:
                budget -= total
                selection.timetables.add(name)
            else:
                selection.timetables_left_out.append(name)
    counts = _counts(tx, now, until, (found[name] for name in selection.others))
    for name in sorted(counts, key=lambda name: (name not in selection.asked, counts[name], name)):
        if counts[name] <= selection.max_per_task and (cost := counts[name] * weight(name)) <= budget:
            budget -= cost
            selection.simulated.add(name)
        else:
            selection.left_out.append(name)
    return selection


def _dependencies(tx: Tx) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """Return the upstream and the downstream tasks of each task."""
    upstream: dict[str, set[str]] = defaultdict(set)
    downstream: dict[str, set[str]] = defaultdict(set)
    for link in shared_definitions.links_between_tasks(tx, "event"):
        upstream[link.owner].add(link.target)
        downstream[link.target].add(link.owner)
    for link in shared_definitions.links_between_tasks(tx, "follows"):
        upstream[link.owner].add(link.target)
    for link in shared_definitions.links_between_tasks(tx, "use"):  # as in `when: {succeeded: ...}`
        if link.owner_kind == "task":
            upstream[link.owner].add(link.target)
    return upstream, downstream


def _related(tx: Tx, asked: set[str], found: dict[str, Candidate], upstream: dict[str, set[str]]) -> set[str]:
    """Return the asked tasks with all that trigger them or compete with them for a lock."""
    if len(asked) == len(found):
        return set(asked)
    known = catalog.current(tx)

    def locks_of(name: str) -> Collection[str]:
        each, subtasks = found[name], known.subtask_pins.get(name)
        serial = [project_lock(each.project)] if each.project in known.serial_projects else []
        required = (*decode_locks(each.required_locks), *decode_locks(subtasks.required_locks if subtasks else None))
        return [*serial, task_lock(name), *(it.lock for it in required)]

    def with_causes(names: set[str]) -> set[str]:
        return names.union(*(catalog.reachable(upstream, name) for name in names & upstream.keys())) & found.keys()

    related = with_causes(asked)
    locks = {lock for name in related for lock in locks_of(name)}
    return with_causes(related | {name for name in found if not locks.isdisjoint(locks_of(name))})


def _entry_counts(spec: TimetableSpec, length: Micros) -> tuple[int, int]:
    """Estimate how many periods and runs of a timetable the span holds."""
    periods = length // span(spec.period) + 1
    daily = sum(parse_start_time(entry.at).offset is None for entry in spec.entries)
    return periods, (len(spec.entries) - daily) * periods + daily * min(periods, max(1, length // DAY))


def _counts(tx: Tx, now: Micros, until: Micros, chosen: Iterable[Candidate]) -> dict[str, int]:
    """Count each task's occurrences. Equal rules are counted once, which is near enough for a ranking."""
    calendars = catalog.current(tx).calendars
    by_rule: dict[str, int] = {}
    counts = {}
    for each in chosen:
        if each.rule is None or each.anchor is None:
            continue
        if each.rule not in by_rule:
            try:
                timeline = parsed.timeline(each.name, each.rule, each.anchor, calendars)
                end = min(until, timeline.end or until) + 1
                begin = min(end, max(now, timeline.start))
                by_rule[each.rule] = 0 if each.untimed else max(1, timeline.rule.count(begin, end))
            except (ValueError, LookupError):  # the scheduler records that, here as in the real store
                by_rule[each.rule] = 1
        counts[each.name] = by_rule[each.rule]
    return counts
