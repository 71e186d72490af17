"""Access roles and permission checks."""

import getpass
import os
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from duly.errors import Forbidden

AccessRole = Literal["viewer", "starter", "operator", "editor", "admin"]
ACCESS_ROLES: tuple[AccessRole, ...] = get_args(AccessRole)


class Visibility(NamedTuple):
    """The tasks that a query may show: all those of some projects, and some more by name."""

    projects: frozenset[str] | None = None
    """None means all of them."""
    tasks: frozenset[str] = frozenset()
    within: str | None = None
    """The one project that was asked for."""

    def covers(self, project: str, task: str | None) -> bool:
        return self.within in (None, project) and (
            self.projects is None or project in self.projects or task in self.tasks
        )


EVERYTHING = Visibility()


@dataclass(frozen=True, slots=True)
class Actor:
    """The user or token that makes a request, with its role, projects and tasks."""

    name: str
    role: AccessRole = "admin"
    projects: frozenset[str] | None = None
    """None means all of them."""
    tasks: frozenset[str] = frozenset()
    """Those that it reaches besides its projects."""

    @classmethod
    def local(cls) -> "Actor":
        """Return the operating system's user as an admin: whoever can open the store can do anything to it."""
        try:
            return cls(os.fsencode(getpass.getuser()).decode(errors="backslashreplace"))
        except (KeyError, OSError):  # a container's user may have no name
            return cls(f"uid {os.getuid()}")

    def can(self, role: AccessRole) -> bool:
        return ACCESS_ROLES.index(self.role) >= ACCESS_ROLES.index(role)

    @property
    def visibility(self) -> Visibility:
        return Visibility(self.projects, self.tasks)

    def sees(self, project: str, task: str | None = None) -> bool:
        """Say whether the caller has access to a task of this project or, with no task, to the whole project."""
        return self.projects is None or project in self.projects or task in self.tasks

    def require(self, role: AccessRole) -> None:
        if not self.can(role):
            raise Forbidden(f"This needs the role {role}, and {self.name} is {self.role}. Ask an admin.")

    def require_project(self, project: str) -> None:
        if not self.sees(project):
            raise Forbidden(f"{self.name} has no access to the project {project!r}. Ask an admin.")

    def require_all_projects(self, what: str = "This") -> None:
        if self.projects is not None:
            raise Forbidden(f"{what} concerns every project, and {self.name} is limited to some. Ask an admin.")


def describe_access(projects: Collection[str] | None, tasks: Collection[str] | None) -> str:
    """Say what an account reaches, as in `web, task reset`."""
    if projects is None:
        return "all projects"
    return ", ".join([*sorted(projects), *(f"task {name}" for name in sorted(tasks or ()))])
