"""Fails if Duly's files import each other in a cycle. Imports in functions and under TYPE_CHECKING count too.

import-linter's `acyclic_siblings` would also forbid cycles between folders, which the topics of one layer may have.
"""

import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

import grimp


def cycles(package: str) -> Iterator[list[str]]:
    """Yield cycles as lists in which each module imports the next."""
    graph = grimp.build_graph(package, cache_dir=None)
    importers = {module: sorted(graph.find_modules_that_directly_import(module)) for module in sorted(graph.modules)}
    while True:
        try:
            TopologicalSorter(importers).prepare()
        except CycleError as error:
            cycle = error.args[1]
            yield cycle
            importers[cycle[1]].remove(cycle[0])
        else:
            return


if __name__ == "__main__":
    found = [f"Import cycle: {' -> '.join(cycle)}" for cycle in cycles("duly")]
    sys.exit("\n".join(found) or 0)
