"""Where the jobs of an imported crontab belong: their host, their project, and the start of their names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from duly.errors import BadValue
from duly.model.validation.names import clean_name

_MAX_PREFIX = 50


@dataclass(frozen=True, slots=True)
class Placement:
    """What `--host`, `--project` and `--prefix` say."""

    host: str | None = None
    project: str | None = None
    prefix: str = ""

    @classmethod
    def of(cls, host: str | None, project: str | None, prefix: str | None) -> Self:
        """Check and tidy the values as they were typed."""
        if host is not None and not (host.strip() and host.isprintable()):
            raise BadValue(f"The host {host!r} is not a machine name. Give one as `duly nodes` shows it.")
        if prefix and len(prefix := _name(prefix, "prefix")) > _MAX_PREFIX:
            raise BadValue(f"The prefix has more than the limit of {_MAX_PREFIX} characters. Shorten it.")
        if prefix and prefix[-1].isalnum():
            prefix += "-"
        return cls(host and host.strip(), None if project is None else _name(project, "project"), prefix or "")

    @property
    def keys(self) -> dict[str, str]:
        return {key: value for key, value in (("host", self.host), ("project", self.project)) if value}

    def covers(self, name: str, task: Mapping[str, Any]) -> bool:
        """Return whether a stored task may have come from an earlier import with this placement."""
        host, project = place_of(task)
        return name.startswith(self.prefix) and (self.host or host).lower() == host and self.project in (None, project)


ANYWHERE = Placement()


def place_of(task: Mapping[str, Any]) -> tuple[str, str]:
    """Return a task's host, in lower case, and its project."""
    return (task.get("host") or "").lower(), task.get("project", "default")


def _name(text: str, what: str) -> str:
    try:
        return clean_name(text)
    except BadValue as error:
        raise BadValue(f"The {what} cannot be used: {error}.") from None
