"""Which workers may take a run."""

from collections.abc import Iterable

from duly.store import nodes
from duly.store.tables.coordination import NodeRecord
from duly.store.transaction import Tx
from duly.transitions.definitions import catalog


def fits_host(tx: Tx, machine: str, host: str | None, project: str | None) -> bool:
    """Return whether a run may go to this machine. One that names a host outside its project's goes there, to fail."""
    if host or project is None:
        return host in (None, machine)
    limits = catalog.current(tx).limits.get(project)
    return not (limits and limits.refuses_host(machine))


def hosts_of(tx: Tx, host: str | None, project: str) -> str | None:
    """Say on which machines a run may go, as in `web* or db1`. None means on any."""
    limits = None if host else catalog.current(tx).limits.get(project)
    return host if limits is None or limits.hosts is None else " or ".join(limits.hosts) or "(none)"


def barred_projects(tx: Tx, machine: str) -> tuple[str, ...]:
    """Return the projects whose `hosts` leave this machine out. Where none has had any, this reads nothing."""
    last = tx.memo.get("catalog") or tx.cache.get("catalog")
    if last and all(each.hosts is None for each in last.limits.values()):
        return ()
    limits = catalog.current(tx).limits
    tx.memo.pop("catalog")  # a claim asks again once it has locked its runs
    return tuple(name for name, each in limits.items() if each.refuses_host(machine))


def serves(tx: Tx, node: NodeRecord, category: str, host: str | None, project: str | None) -> bool:
    """Return whether the node is a worker for such a run, whatever its state."""
    in_category = node.categories is None or category in node.categories
    return "worker" in node.roles and in_category and fits_host(tx, node.host, host, project)


def eligible_workers(
    tx: Tx,
    alive: Iterable[NodeRecord],
    category: str,
    host: str | None,
    registered_task: str | None,
    project: str | None,
) -> list[NodeRecord]:
    """Return the workers that would claim such a run."""
    active = (node for node in alive if node.state == "active" and node.only_task is None)
    found = [node for node in active if serves(tx, node, category, host, project)]
    if found and registered_task:
        registrants = nodes.registrants(tx, registered_task)
        return [node for node in found if node.id in registrants]
    return found
