"""The page that draws which task waits for which."""

from collections import Counter
from datetime import timedelta

from fastapi import APIRouter, Request, Response

from duly.errors import BadValue, NotFound
from duly.model.runs.state import FAILURES
from duly.service.explain.graph import GraphNode
from duly.web.auth import Caller
from duly.web.pages.graph_layout import Drawing, draw
from duly.web.pages.rendering import render
from duly.web.pages.runs import filter_choices

router = APIRouter()
_MAX_JOINED = 600
_MAX_SINGLE = 300


@router.get("/graph")
def graph_page(request: Request, service: Caller, task: str = "", project: str = "", date: str = "") -> Response:
    choices = filter_choices(service)
    try:
        graph = service.graph(task.strip() or None, project=project or None, business_date=date or None, all=True)
    except (NotFound, BadValue) as error:  # as while a name is half typed
        return render(request, "graph", graph=None, filter_error=str(error), **choices)
    names = {name for edge in graph.edges if edge.source != edge.target for name in (edge.source, edge.target)}
    joined = graph.model_copy(update={"nodes": [node for node in graph.nodes if node.name in names]})
    single = sorted((it for it in graph.nodes if it.name not in names), key=_is_well)
    day, one = graph.business_date, timedelta(days=1)
    return render(
        request,
        "graph",
        graph=graph,
        drawings=sorted(draw(joined), key=_are_well) if len(names) <= _MAX_JOINED else None,
        joined=len(names),
        single=single[:_MAX_SINGLE],
        unshown=len(single[_MAX_SINGLE:]),
        counts=Counter(node.state for node in graph.nodes),
        before=day - one,
        after=day + one,
        **choices,
    )


def _is_well(node: GraphNode) -> bool:
    return node.state not in FAILURES and node.reason != "approval"


def _are_well(drawing: Drawing) -> bool:
    return all(_is_well(box.node) for box in drawing.boxes)
