"""Writes a graph as a Mermaid flowchart."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Protocol

_ARROWS = {"event": "-->", "step": "-->", "condition": "-.->", "follows": "==>"}
_GOOD, _BAD, _WARN, _BUSY = "#17794e", "#c5302f", "#96600a", "#2f54d4"
_COLOURS = {"succeeded": _GOOD, "failed": _BAD, "undo_failed": _BAD, "missed": _WARN, "running": _BUSY}


class _Node(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def state(self) -> str | None: ...


class _Edge(Protocol):
    @property
    def source(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def label(self) -> str: ...


def flowchart(day: date, nodes: Sequence[_Node], edges: Iterable[_Edge]) -> str:
    """Nodes get numbered ids, since a name may be a keyword of Mermaid or hold any character."""
    ids = {node.name: f"n{number}" for number, node in enumerate(nodes, 1)}
    lines = [f"%% Business date {day}"]
    by_state = defaultdict(list)
    for node in nodes:
        state = f"<br>{node.state.replace('_', ' ')}" if node.state else ""
        lines.append(f'{ids[node.name]}["{_escaped(node.name)}{state}"]')
        by_state[node.state].append(ids[node.name])
    for edge in edges:
        label = f'|"{edge.label}"|' if edge.label else ""
        lines.append(f"{ids[edge.source]} {_ARROWS[edge.kind]}{label} {ids[edge.target]}")
    for state, colour in _COLOURS.items():
        if state in by_state:
            lines += [f"classDef {state} fill:{colour},color:#fff", f"class {','.join(by_state[state])} {state}"]
    return "flowchart LR\n" + "".join(f"    {line}\n" for line in lines)


def _escaped(text: str) -> str:
    """Use Mermaid's entity codes for all that could be read as its syntax, as HTML or as Markdown."""
    return re.sub(r"[^\w ./-]|(?<![^\W_])_|_(?![^\W_])", lambda found: f"#{ord(found[0])};", text)
