"""Projects, and the limits that an admin can set on what their tasks reach."""

import os
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator

from duly.errors import BadValue
from duly.model.actions.base import Text
from duly.model.validation.fields import SCALAR_AS_TEXT, Definition, one_or_many
from duly.timing.text import shown

LIMIT_KEYS = ("run_as", "secrets", "connections", "hosts")


def _check_plain(text: str) -> str:
    if "${" in text or not text.isprintable() or any(character in text for character in ", "):
        raise BadValue(f"{shown(text)} is not a plain name or pattern. Write one such as WEB_*, and several as a list")
    return text


def _check_account(name: str) -> str:
    if name == "root" or not name.strip("0"):
        raise BadValue("root can access everything, so nothing is restricted. Name a separate account for the project")
    if "${" in name or not name.isprintable():
        raise BadValue(f"{shown(name)} is no account's name")
    return name


def _check_secret(pattern: str) -> str:
    if "/" in pattern and not pattern.startswith("/"):
        raise BadValue(f"{shown(pattern)} is a relative path. Begin it with /, as in /etc/duly/web/*")
    return pattern if pattern.startswith("/") else _check_plain(pattern)


_Pattern = Annotated[Text, AfterValidator(_check_plain), SCALAR_AS_TEXT]
_Patterns = Annotated[tuple[_Pattern, ...], one_or_many(str)]
_Secrets = Annotated[tuple[Annotated[Text, AfterValidator(_check_secret)], ...], one_or_many(str)]


class ProjectSpec(Definition):
    """A group of tasks. Only an admin of all projects can change `run_as`, `secrets`, `connections` and `hosts`."""

    serial: bool = False
    """Run one task at a time, by priority, then by due time, then by name."""
    description: str | None = None
    """What the project is for."""
    run_as: Annotated[Text, AfterValidator(_check_account), SCALAR_AS_TEXT] | None = None
    """The account that its tasks run as, without the worker's environment variables. The worker must be root."""
    secrets: _Secrets | None = None
    """The variables and files that its tasks may use as secrets, such as `WEB_*`.

    With `run_as`, no variable is allowed by default.
    """
    connections: _Patterns | None = None
    """The named connections that its tasks may use. With `run_as`, none by default."""
    hosts: _Patterns | None = None
    """The machines on which its tasks may run, such as `web*`: the workers' hosts, and those of `ssh`."""


class ProjectLimits(NamedTuple):
    """What the tasks of one project may reach. Each `refuses_` method returns why not, or None."""

    project: str
    run_as: str | None = None
    secrets: tuple[str, ...] | None = None
    connections: tuple[str, ...] | None = None
    hosts: tuple[str, ...] | None = None
    is_unreadable: bool = False
    """The project's stored definition cannot be read, so nothing is allowed."""

    @classmethod
    def of(cls, project: str, spec: ProjectSpec) -> "ProjectLimits | None":
        if all(getattr(spec, key) is None for key in LIMIT_KEYS):
            return None
        unlisted = () if spec.run_as else None
        secrets, connections = (unlisted if listed is None else listed for listed in (spec.secrets, spec.connections))
        return cls(project, spec.run_as, secrets, connections, spec.hosts)

    @classmethod
    def unreadable(cls, project: str) -> "ProjectLimits":
        return cls(project, secrets=(), connections=(), is_unreadable=True)

    def refuses_variable(self, name: str) -> str | None:
        if self.run_as and name.startswith("DULY_"):
            return f"the project {self.project} may not read Duly's own setting {name}. Use a variable of its own"
        return self._unless_listed(name, self.secrets, "read the variable", "secrets")

    def refuses_file(self, path: str) -> str | None:
        """Check an absolute path. Under `run_as`, the file's permissions alone decide, unless paths are listed."""
        paths = None if self.secrets is None else [each for each in self.secrets if each.startswith("/")]
        if self.run_as and not paths:
            return None
        return self._unless_listed(os.path.normpath(path), paths, "read the file", "secrets")

    def refuses_connection(self, name: str) -> str | None:
        return self._unless_listed(name, self.connections, "use the connection", "connections")

    def refuses_host(self, host: str) -> str | None:
        patterns = None if self.hosts is None else [each.lower() for each in self.hosts]
        return self._unless_listed(host.lower(), patterns, "run on the host", "hosts")

    def refuses_user(self, user: str | None) -> str | None:
        if self.run_as and user and user != self.run_as:
            return f"the project {self.project} runs as {self.run_as}, and not as {user}. Leave 'user' out"
        return None

    def _unless_listed(self, name: str, patterns: Iterable[str] | None, verb: str, key: str) -> str | None:
        if patterns is None or any(fnmatchcase(name, pattern) for pattern in patterns):
            return None
        return f"the project {self.project} may not {verb} {name}. An admin can add it to the project's '{key}'"


def changed_limits(old: Mapping[str, Any] | None, new: Mapping[str, Any] | None) -> Iterator[str]:
    """Yield the keys of the limits that differ between two versions of a project's data."""
    return (key for key in LIMIT_KEYS if (old or {}).get(key) != (new or {}).get(key))
