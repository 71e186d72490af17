"""The console: pages rendered on the server from the service."""

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse


def install(app: FastAPI) -> None:
    """Add the console's pages and static files to the application."""


def error_page(request: Request, status: int, message: str) -> Response:
    """What a person sees when a page cannot be shown."""
    return PlainTextResponse(message, status)
