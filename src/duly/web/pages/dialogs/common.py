"""What the routes of dialogs share."""

from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import Request, Response

from duly.errors import InvalidDefinition, Refused
from duly.model.permissions import AccessRole
from duly.service.facade import Service, context_of
from duly.service.versions import Version, current_version
from duly.web.auth import caller
from duly.web.pages.rendering import render

T = TypeVar("T")


def versions_of(service: Service, **subjects: object) -> list[Version]:
    """Return a version for each kind and name. Take them before reading what a form shows."""
    return [current_version(context_of(service), kind, str(name)) for kind, name in subjects.items()]


class Dialog:
    """A dialog that is being prepared. Make it before reading what it shows, since it takes the versions."""

    def __init__(self, request: Request, role: AccessRole, *, everywhere: bool = False, **subjects: Any) -> None:
        """`subjects` gives the name for each kind of version. `everywhere` refuses a caller limited to projects."""
        service = caller(request)
        service.actor.require(role)
        if everywhere:
            service.actor.require_all_projects()
        self._request = request
        self._versions = versions_of(service, **subjects)
        self._refusal: str | None = None

    def preview(self, dry_run: Callable[[], T]) -> T | None:
        """Return the result of a dry run. If that is refused, the dialog says why and has no button to continue."""
        try:
            return dry_run()
        except (Refused, InvalidDefinition) as error:
            self._refusal = str(error)
            return None

    def render(self, template: str, **values: Any) -> Response:
        return render(self._request, f"dialogs/{template}", versions=self._versions, refusal=self._refusal, **values)
