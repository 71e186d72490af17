"""Lays a graph out in columns, from left to right. Each connected group of nodes gets a drawing of its own."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from textwrap import wrap
from typing import NamedTuple

from duly.service.explain.graph import Graph, GraphEdge, GraphNode

# In pixels. graph.css gives a box its padding and its lines this height.
WIDTH, _COLUMN_GAP, _ROW_GAP = 168, 44, 10
_LINE, _PADDING, _CHARACTERS_A_LINE = 16, 12, 19
_PORT = 22
"""How far below its top an edge meets a box."""
_SWEEPS = 4

_Slot = tuple[str, int]
"""A node's name and a column: its box, or in a later column the lane that its edges pass through."""
_Neighbours = Mapping[_Slot, set[_Slot]]


class Box(NamedTuple):
    node: GraphNode
    x: int
    y: int
    height: int


class Line(NamedTuple):
    edge: GraphEdge
    path: str
    """An SVG path, from left to right."""
    is_backward: bool
    """It closes a cycle, so its arrow is at the start."""


class Drawing(NamedTuple):
    width: int
    height: int
    boxes: list[Box]
    lines: list[Line]


def draw(graph: Graph) -> list[Drawing]:
    """Return a drawing for each group of joined nodes, the largest first. States move nothing."""
    nodes = {node.name: node for node in graph.nodes}
    edges_from = defaultdict(list)
    for edge in graph.edges:
        if edge.source != edge.target:
            edges_from[edge.source].append(edge)
    groups = sorted(_groups(list(nodes), graph.edges), key=len, reverse=True)
    return [_draw([nodes[it] for it in group], [edge for it in group for edge in edges_from[it]]) for group in groups]


def draw_whole(graph: Graph) -> Drawing:
    return _draw(graph.nodes, graph.edges)


def _groups(names: Sequence[str], edges: Iterable[GraphEdge]) -> Iterator[list[str]]:
    joined = defaultdict(list)
    for edge in edges:
        joined[edge.source].append(edge.target)
        joined[edge.target].append(edge.source)
    seen: set[str] = set()
    for first in (name for name in names if name not in seen):
        group = [first]
        seen.add(first)
        for name in group:
            group += (new := [other for other in dict.fromkeys(joined[name]) if other not in seen])
            seen.update(new)
        yield sorted(group)


def _columns(names: Sequence[str], edges: Sequence[GraphEdge]) -> dict[str, int]:
    """Put each node to the right of those that it waits for. Events may form a cycle, which graphlib refuses."""
    before: dict[str, set[str]] = {name: set() for name in names}
    after: dict[str, set[str]] = {name: set() for name in names}
    for edge in edges:
        before[edge.target].add(edge.source)
        after[edge.source].add(edge.target)
    unplaced = {name: len(before[name]) for name in names}
    queue = sorted((count, name) for name, count in unplaced.items())
    columns: dict[str, int] = {}
    while queue:
        if (name := heapq.heappop(queue)[1]) in columns:
            continue
        columns[name] = 1 + max((columns[it] for it in before[name] | after[name] if it in columns), default=-1)
        for later in after[name]:
            unplaced[later] -= 1
            heapq.heappush(queue, (unplaced[later], later))
    for name in names:
        if after[name] and not before[name]:  # close to where it is needed
            columns[name] = min(columns[it] for it in after[name]) - 1
    return columns


def _route(edge: GraphEdge, columns: Mapping[str, int]) -> list[_Slot]:
    """Return the slots from an edge's left end to its right one. The edges of one node share their lanes."""
    left, right = sorted((edge.source, edge.target), key=columns.__getitem__)
    return [*((left, column) for column in range(columns[left], columns[right])), (right, columns[right])]


def _order(stacks: list[list[_Slot]], left: _Neighbours, right: _Neighbours) -> None:
    """Sort each column by the mean place of its neighbours, which undoes most crossings."""
    places = {slot: place for stack in stacks for place, slot in enumerate(stack)}
    for sweep, neighbours in [(stacks, left), (stacks[::-1], right)] * _SWEEPS + [(stacks, left)]:
        for stack in sweep:
            wanted = {slot: fmean([places[it] for it in neighbours[slot]] or [places[slot]]) for slot in stack}
            stack.sort(key=wanted.__getitem__)
            places.update((slot, place) for place, slot in enumerate(stack))


def _tops(
    stacks: list[list[_Slot]], heights: Mapping[_Slot, int], left: _Neighbours, right: _Neighbours
) -> dict[_Slot, int]:
    """Put each slot level with its highest neighbour if there is space, so that chains run straight."""
    tops: dict[_Slot, int] = defaultdict(int)
    for sweep, neighbours in ((stacks, left), (stacks[::-1], right)):
        for stack in sweep:
            free = 0
            for slot in stack:
                tops[slot] = max(free, tops[slot], min((tops[it] for it in neighbours[slot]), default=0))
                free = tops[slot] + heights.get(slot, _PORT) + _ROW_GAP
    return tops


def _draw(nodes: Sequence[GraphNode], edges: Sequence[GraphEdge]) -> Drawing:
    columns = _columns([node.name for node in nodes], edges)
    own = {node.name: (node.name, columns[node.name]) for node in nodes}
    heights = {slot: _PADDING + _LINE * (1 + len(wrap(name, _CHARACTERS_A_LINE))) for name, slot in own.items()}
    routes = [_route(edge, columns) for edge in edges]
    left: dict[_Slot, set[_Slot]] = defaultdict(set)
    right: dict[_Slot, set[_Slot]] = defaultdict(set)
    for one, other in (pair for route in routes for pair in pairwise(route)):
        right[one].add(other)
        left[other].add(one)
    stacks: list[list[_Slot]] = [[] for _ in range(max(columns.values()) + 1)]
    for slot in dict.fromkeys([*heights, *left]):
        stacks[slot[1]].append(slot)
    _order(stacks, left, right)
    tops = _tops(stacks, heights, left, right)
    boxes = [Box(node, _x(own[node.name]), tops[own[node.name]], heights[own[node.name]]) for node in nodes]
    lines = [
        Line(edge, _path(route, tops), route[0][0] != edge.source) for edge, route in zip(edges, routes, strict=True)
    ]
    height = max(top + heights.get(slot, _PORT + _ROW_GAP) for slot, top in tops.items())
    return Drawing(max(box.x for box in boxes) + WIDTH, height, sorted(boxes, key=lambda box: (box.x, box.y)), lines)


def _x(slot: _Slot) -> int:
    return slot[1] * (WIDTH + _COLUMN_GAP)


def _path(route: Sequence[_Slot], tops: Mapping[_Slot, int]) -> str:
    commands = [f"M{_x(route[0]) + WIDTH} {tops[route[0]] + _PORT}"]
    for one, other in pairwise(route):
        start, end, y, next_y = _x(one) + WIDTH, _x(other), tops[one] + _PORT, tops[other] + _PORT
        if y != next_y:
            bend = start + _COLUMN_GAP // 2 - 4
            commands.append(f"H{start}C{bend} {y} {bend} {next_y} {end - 8} {next_y}")
    return "".join([*commands, f"H{_x(route[-1])}"])
