"""Finding the runs that a worker may start, and handing them to it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from duly.store.transaction import Tx
from duly.timing.instants import Micros


class ClaimedRun(NamedTuple):
    """A run as its worker sees it. `attempt` and `claims` count the claim in hand. JSON is still text."""

    id: int
    task: str
    revision: int
    project: str
    origin: str
    due_at: Micros
    nominal_at: Micros
    pausable: bool
    needs: str | None
    failures: int
    window_start: Micros | None
    window_end: Micros | None
    own_params: str | None
    extras: str | None
    work: str
    params: str | None
    previous_result: str | None
    attempt: int
    claims: int


@dataclass(frozen=True, slots=True)
class Claimant:
    id: str
    host: str
    categories: tuple[str, ...] | None = None
    only_task: str | None = None
    only_until: int | None = None
    """With `only_task`: the id of the last run to take."""


@dataclass(slots=True)
class Blocked:
    """What a claim has found busy, so that its next look passes over all who wait for the same."""

    projects: set[str] = field(default_factory=set)
    needs_from: dict[str, int] = field(default_factory=dict)
    """Runs with these needs are blocked from this id on."""


class Contender(NamedTuple):
    needs: str
    category: str
    host: str | None
    registered_task: str | None
    first_id: int


_ORDERS = """
    SELECT r.id, r.task, r.revision, r.project, r.origin, r.due_at, r.nominal_at, r.pausable, r.needs, r.failures,
        r.window_start, r.window_end, r.params, r.extras, v.work, v.params,
        (SELECT s.last_result FROM duly_standings s WHERE s.task = r.task), r.attempt + {ahead}, r.claims + {ahead}
    FROM duly_runs r {hint} CROSS JOIN duly_revisions v
    WHERE v.task = r.task AND v.number = r.revision
"""
_CANDIDATES = _ORDERS.format(ahead=1, hint="INDEXED BY duly_runs_queue")
_HELD = _ORDERS.format(ahead=0, hint="")
_PAUSED = (
    "EXISTS (SELECT 1 FROM duly_tasks t INDEXED BY duly_tasks_paused WHERE t.name = r.task AND t.paused_at IS NOT NULL)"
)
# `due_at` alone would not do: after a step back of the clock, a run may be ready and still be due in the future.
HAS_COME_DUE = "(o.due_at <= :now OR o.not_before IS NULL OR o.not_before <= :now)"
# Runs in line go one at a time and oldest first. One that a pause holds, or that is not due yet, stands aside.
_READY = f"""
    r.state = 'queued' AND (r.not_before IS NULL OR r.not_before <= :now)
    AND (NOT r.in_line OR (
        NOT EXISTS (SELECT 1 FROM duly_runs o INDEXED BY duly_runs_one_at_a_time
            WHERE o.task = r.task AND o.state = 'running' AND o.in_line)
        AND NOT EXISTS (SELECT 1 FROM duly_runs o INDEXED BY duly_runs_pending
            WHERE o.task = r.task AND o.id < r.id AND o.ended_at IS NULL AND o.in_line AND {HAS_COME_DUE}
            AND NOT (o.pausable AND {_PAUSED}))))
    AND NOT (r.pausable AND {_PAUSED})
"""
_WITHIN_REACH = """
    (r.host IS NULL OR r.host = :host)
    AND (NOT r.registered OR EXISTS (SELECT 1 FROM duly_registrations g WHERE g.node = :node AND g.task = r.task))
"""


def candidates(tx: Tx, now: Micros, claimant: Claimant, blocked: Blocked, limit: int) -> list[ClaimedRun]:
    """Locked for this transaction, in the order in which they are to start."""
    filters, values = _filters(claimant, blocked)
    sql = f"""
        {_CANDIDATES} AND {_WITHIN_REACH} {filters} AND {_READY}
        ORDER BY r.priority DESC, r.due_at, r.task, r.id LIMIT :most FOR UPDATE OF r SKIP LOCKED
    """
    return list(
        map(ClaimedRun._make, tx.query(sql, now=now, host=claimant.host, node=claimant.id, most=limit, **values))
    )


def _filters(claimant: Claimant, blocked: Blocked) -> tuple[str, Mapping[str, Any]]:
    terms: list[tuple[str, dict[str, Any]]] = []
    if claimant.categories is not None:
        terms.append(("r.category IN :categories", {"categories": list(claimant.categories)}))
    if claimant.only_task is not None:
        terms.append(("r.task = :only AND r.id <= :until", {"only": claimant.only_task, "until": claimant.only_until}))
    if blocked.projects:
        forced = {"projects": list(blocked.projects), "forced": '%"force":true%'}
        terms.append(("(r.project NOT IN :projects OR r.extras LIKE :forced)", forced))
    if wholly := [needs for needs, first_id in blocked.needs_from.items() if not first_id]:
        terms.append(("(r.needs IS NULL OR r.needs NOT IN :needs)", {"needs": wholly}))
    for n, (needs, first_id) in enumerate(item for item in blocked.needs_from.items() if item[1]):
        terms.append((f"(r.needs IS NULL OR r.needs <> :n{n} OR r.id < :i{n})", {f"n{n}": needs, f"i{n}": first_id}))
    return "".join(f" AND {term}" for term, _ in terms), {key: it for _, values in terms for key, it in values.items()}


def hand_over(tx: Tx, now: Micros, worker: str, ids: Sequence[int]) -> None:
    sql = """
        UPDATE duly_runs SET state = 'running', worker = :worker, started_at = :now, attempt = attempt + 1,
            claims = claims + 1, not_before = NULL, reason = NULL, message = NULL, exit_code = NULL
        WHERE id IN :ids
    """
    tx.query(sql, now=now, worker=worker, ids=list(ids))


def held_orders(tx: Tx, ids: Collection[int]) -> list[ClaimedRun]:
    """Running ones, locked for this transaction."""
    sql = f"{_HELD} AND r.id IN :ids AND r.state = 'running' ORDER BY r.id FOR UPDATE OF r"
    return list(map(ClaimedRun._make, tx.query(sql, ids=list(ids))))


def running_on(tx: Tx, worker: str) -> list[tuple[int, int, str | None]]:
    """Each is (id, claims, stop)."""
    sql = """
        SELECT id, claims, stop FROM duly_runs INDEXED BY duly_runs_running WHERE worker = :worker AND state = 'running'
    """
    return tx.query(sql, worker=worker)


def contenders(tx: Tx, now: Micros) -> list[Contender]:
    """The runs that wait for nothing but locks or a worker, grouped by what they need."""
    sql = f"""
        SELECT r.needs, r.category, r.host, CASE WHEN r.registered THEN r.task END, min(r.id)
        FROM duly_runs r INDEXED BY duly_runs_contended
        WHERE r.needs IS NOT NULL AND r.needs LIKE :exclusive AND {_READY} GROUP BY 1, 2, 3, 4
    """
    return list(map(Contender._make, tx.query(sql, now=now, exclusive='%"exclusive"%')))


def next_delayed(tx: Tx, now: Micros) -> Micros | None:
    sql = """
        SELECT min(not_before) FROM duly_runs INDEXED BY duly_runs_delayed
        WHERE state = 'queued' AND not_before IS NOT NULL AND not_before > :now
    """
    found: Micros | None = tx.query(sql, now=now)[0][0]
    return found
