"""Limits on tasks that are steps of other tasks. Each package pins all that is inside it, which costs time."""

from collections.abc import Mapping, Set
from graphlib import TopologicalSorter

MAX_DEPTH = 100
MAX_INDIRECT = 100_000


def passed_nesting_limit(steps: Mapping[str, Set[str]]) -> tuple[str, str] | None:
    """Return the first task that passes a limit, and a message. `steps` names each package's tasks, with no cycle."""
    depths: dict[str, int] = {}
    inside: dict[str, set[str]] = {}
    indirect = 0
    for name in TopologicalSorter(steps).static_order():
        own = steps.get(name, frozenset())
        depths[name] = max((depths[step] + 1 for step in own), default=0)
        if depths[name] > MAX_DEPTH:
            return name, f"its 'task' steps are nested deeper than the limit of {MAX_DEPTH} levels. Flatten them."
        inside[name] = set(own).union(*(inside[step] for step in own))
        indirect += len(inside[name]) - len(own)
        if indirect > MAX_INDIRECT:
            return name, (
                f"with this one, packages hold more than the limit of {MAX_INDIRECT:,} tasks through other packages. "
                "Start a large package that many share by an event instead."
            )
    return None
