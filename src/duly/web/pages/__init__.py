"""The console: pages rendered on the server. Their scripts make changes through the API."""

from http import HTTPStatus

from fastapi import FastAPI, Request, Response

from duly.web.pages import (
    admin,
    assets,
    dialogs,
    editors,
    graph,
    login,
    overview,
    runs,
    schedules,
    tasks,
    timeline,
    timetables,
)
from duly.web.pages.rendering import render


def install(app: FastAPI) -> None:
    """Add the console's pages and static files to the application."""
    for topic in (overview, schedules, timeline, graph, runs, tasks, editors, timetables, admin, dialogs, login):
        app.include_router(topic.router, include_in_schema=False)
    assets.install(app)


def error_page(request: Request, status: int, message: str) -> Response:
    """Render the page that stands in for one that failed."""
    known = hasattr(request.state, "caller")
    template = "error" if known else "error_outside"
    return render(request, template, status=status, title=HTTPStatus(status).phrase.capitalize(), message=message)
