"""Access roles and permission checks."""

import getpass
import os
from dataclasses import dataclass
from typing import Literal, get_args

from duly.errors import Forbidden

AccessRole = Literal["viewer", "operator", "editor", "admin"]
ACCESS_ROLES: tuple[AccessRole, ...] = get_args(AccessRole)


@dataclass(frozen=True, slots=True)
class Actor:
    """The user or token that makes a request, with its role and projects."""

    name: str
    role: AccessRole = "admin"
    projects: frozenset[str] | None = None
    """None means all of them."""

    @classmethod
    def local(cls) -> "Actor":
        """Return the operating system's user as an admin: whoever can open the store can do anything to it."""
        try:
            return cls(os.fsencode(getpass.getuser()).decode(errors="backslashreplace"))
        except (KeyError, OSError):  # a container's user may have no name
            return cls(f"uid {os.getuid()}")

    def can(self, role: AccessRole) -> bool:
        return ACCESS_ROLES.index(self.role) >= ACCESS_ROLES.index(role)

    def sees(self, project: str) -> bool:
        return self.projects is None or project in self.projects

    def require(self, role: AccessRole) -> None:
        if not self.can(role):
            raise Forbidden(f"This needs the role {role}, and {self.name} is {self.role}. Ask an admin.")

    def require_project(self, project: str) -> None:
        if not self.sees(project):
            raise Forbidden(f"{self.name} has no access to the project {project!r}. Ask an admin.")

    def require_all_projects(self) -> None:
        if self.projects is not None:
            raise Forbidden(f"This concerns every project, and {self.name} is limited to some. Ask an admin.")
