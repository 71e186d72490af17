"""Choosing which tasks a forecast plays. The rarest go first, so that frequent ones crowd out no nightly one."""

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
MOST_RUNS = 5000
RUNS_OF_ONE_TASK_A_DAY = 150


@dataclass(slots=True)
class TaskSelection:
    budget: int
    max_per_task: int
    asked: set[str] = field(default_factory=set)
    """The tasks to report on."""
    played: set[str] = field(default_factory=set)
    """Those whose own schedule is played. Some are there only because they set off or hold up an asked one."""
    timetables: set[str] = field(default_factory=set)
    others: set[str] = field(default_factory=set)
    """Those whose queued runs count."""
    left_out: list[str] = field(default_factory=list)
    """With the rarest first."""
    timetables_left_out: list[str] = field(default_factory=list)


def choose(tx: Tx, now: Micros, until: Micros, is_asked: Callable[[str, str], bool], *, alone: bool) -> TaskSelection:
    """`is_asked` takes a task and its project. A task that is asked about `alone` may use the whole budget."""
    known = catalog.current(tx)
    days = max(1, -((now - until) // DAY))
    budget = min(MOST_RUNS, RUNS_A_DAY * days)
    cast = TaskSelection(budget, budget // 2 if alone else min(budget // 2, RUNS_OF_ONE_TASK_A_DAY * days))
    active = {
        name: known.timetables[name]
        for name, state in timetables.everything(tx).items()
        if state.period_id and name in known.timetables
    }
    found = {each.name: each for each in snapshot.candidates(tx, until)}
    more = {*snapshot.queued_tasks(tx), *(entry.task for spec in active.values() for entry in spec.entries)}
    for name, row in tasks.named(tx, more - found.keys()).items():
        found[name] = Candidate(name, row.project, row.needs, None, None, None)
    cast.asked = {name for name, each in found.items() if is_asked(name, each.project)}
    upstream, downstream = _chains(tx)
    cast.others = _related(tx, cast.asked, found, upstream)

    def weight(name: str) -> int:
        return 1 + len(catalog.reachable(downstream, name) & cast.others) if name in downstream else 1

    for name, spec in sorted(active.items()):
        if any(entry.task in cast.others for entry in spec.entries):
            periods, total = _entry_counts(spec, until - now)
            fits = periods <= cast.max_per_task and total <= budget
            cast.timetables.add(name) if fits else cast.timetables_left_out.append(name)
            budget -= total * fits
    counts = _counts(tx, now, until, (found[name] for name in cast.others))
    for name in sorted(counts, key=lambda name: (name not in cast.asked, counts[name], name)):
        if counts[name] <= cast.max_per_task and (cost := counts[name] * weight(name)) <= budget:
            budget -= cost
            cast.played.add(name)
        else:
            cast.left_out.append(name)
    return cast


def _chains(tx: Tx) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    upstream: dict[str, set[str]] = defaultdict(set)
    downstream: dict[str, set[str]] = defaultdict(set)
    for link in shared_definitions.links_between_tasks(tx, "event"):
        upstream[link.owner].add(link.target)
        downstream[link.target].add(link.owner)
    for link in shared_definitions.links_between_tasks(tx, "use"):  # as in `when: {succeeded: ...}`
        if link.owner_kind == "task":
            upstream[link.owner].add(link.target)
    return upstream, downstream


def _related(tx: Tx, asked: set[str], found: dict[str, Candidate], upstream: dict[str, set[str]]) -> set[str]:
    if len(asked) == len(found):
        return set(asked)
    known = catalog.current(tx)

    def locks_of(name: str) -> Collection[str]:
        each, packing = found[name], known.packings.get(name)
        serial = [project_lock(each.project)] if each.project in known.serial_projects else []
        needs = (*decode_locks(each.needs), *decode_locks(packing.needs if packing else None))
        return [*serial, task_lock(name), *(need.lock for need in needs)]

    def with_causes(names: set[str]) -> set[str]:
        return names.union(*(catalog.reachable(upstream, name) for name in names & upstream.keys())) & found.keys()

    related = with_causes(asked)
    locks = {lock for name in related for lock in locks_of(name)}
    return with_causes(related | {name for name in found if not locks.isdisjoint(locks_of(name))})


def _entry_counts(spec: TimetableSpec, length: Micros) -> tuple[int, int]:
    """About how many periods and runs the span holds."""
    periods = length // span(spec.period) + 1
    daily = sum(parse_start_time(entry.at).offset is None for entry in spec.entries)
    return periods, (len(spec.entries) - daily) * periods + daily * min(periods, max(1, length // DAY))


def _counts(tx: Tx, now: Micros, until: Micros, chosen: Iterable[Candidate]) -> dict[str, int]:
    """Equal rules are counted once, which is near enough for a ranking."""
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
                by_rule[each.rule] = 0 if each.kind == "event" else max(1, timeline.rule.count(begin, end))
            except (ValueError, LookupError):  # the scheduler records that, here as in earnest
                by_rule[each.rule] = 1
        counts[each.name] = by_rule[each.rule]
    return counts
