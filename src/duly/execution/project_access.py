"""A task's way to this machine's variables and files, within the limits of its project."""

import os
import stat
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from duly.errors import BadValue
from duly.execution.process import posix
from duly.execution.process.file_helper import call_as
from duly.model.secrets import SecretSource, read_secret_file
from duly.model.tasks.projects import ProjectLimits

T = TypeVar("T")


class ProjectAccess(SecretSource):
    """Without limits, this is the access of the node's own account."""

    def __init__(self, limits: ProjectLimits | None = None) -> None:
        self.limits = limits
        self.run_as = limits.run_as if limits else None

    @cached_property
    def account(self) -> posix.Account | None:
        """The account of `run_as`. Raises BadValue if this node cannot confine anything to it."""
        if not (self.limits and self.run_as):
            return None
        why = f"the project {self.limits.project} runs as {self.run_as}"
        if os.geteuid() != 0:  # its own account would do no better: a process can read that account's others
            raise BadValue(f"{why}, which needs a node that runs as root")
        try:
            account = posix.account(self.run_as)
        except BadValue as error:
            raise BadValue(f"{why}, but {error}. Create it, or give the project 'hosts'") from None
        if not account.switch:
            raise BadValue(f"{why}, which is root on this machine, so nothing is restricted. Name another account")
        return account._replace(is_confined=True)

    def account_for(self, user: str | None) -> posix.Account | None:
        """Return the account of a command, given its `user`."""
        if self.limits:
            refuse(self.limits.refuses_user(user))
        return self.account or (posix.account(user) if user else None)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that reads files, with the project's rights. See `call_as` for what it must be like."""
        return call_as(self.account, function, *arguments) if self.account else function(*arguments)

    def path(self, folder: str | None, *parts: str) -> str:
        """Return an absolute path that begins at the task's folder. Any part may begin with `~`."""
        return str(Path(folder or self._default_folder(), *map(self.expand, parts)).absolute())

    def expand(self, path: str) -> str:
        """Replace a leading `~` with the home folder."""
        if self.account and path.partition("/")[0] == "~":
            return self.account.variables["HOME"].rstrip("/") + path[1:] or "/"
        return os.path.expanduser(path)  # noqa: PTH111 - pathlib's raises for an unknown user

    def variable(self, name: str) -> str | None:
        if self.limits:
            refuse(self.limits.refuses_variable(name))
        return super().variable(name)

    def file(self, name: str, folder: str | None) -> str:
        if not self.limits:
            return super().file(name, folder)
        path = self.path(folder, name)
        refuse(self.limits.refuses_file(path))
        return self.call(read_secret_file, path, bool(self.run_as))

    def for_connections(self) -> SecretSource:
        """Return the source for the URL of a named connection, which the project's editors did not write."""
        return _ConnectionSecrets(self)

    def check_store(self, path: Path | None) -> None:
        """Refuse to run if the project's account could open a SQLite store."""
        if path and self.account and (opening := self.call(_way_into, str(path))):
            assert self.limits is not None
            raise BadValue(
                f"the project {self.limits.project} runs as {self.run_as}, who can {opening} and so reach the store. "
                "Remove that permission"
            )

    def _default_folder(self) -> str:
        if not self.account:
            return ""
        home = self.account.variables["HOME"]
        return home if Path(home).is_dir() else "/"


class _ConnectionSecrets(SecretSource):
    """The node's own access, but for a relative file: the task chooses the folder at which that begins."""

    def __init__(self, access: ProjectAccess) -> None:
        self._access = access

    def file(self, name: str, folder: str | None) -> str:
        if self._access.run_as and not name.startswith(("/", "~")):
            return self._access.call(read_secret_file, self._access.path(folder, name), True)
        return super().file(name, folder)


UNLIMITED = ProjectAccess()


def access_of(limits: ProjectLimits | None) -> ProjectAccess:
    return ProjectAccess(limits) if limits else UNLIMITED


def refuse(why: str | None) -> None:
    if why:
        raise BadValue(why)


def may(path: str, mode: int) -> bool:
    return os.access(path, mode, effective_ids=True)


def _way_into(store: str) -> str | None:
    path = Path(os.path.realpath(store))
    for file in (f"{path}{suffix}" for suffix in ("", "-wal", "-shm")):
        if may(file, os.R_OK) or may(file, os.W_OK):
            return f"open {file}"
    for folder in map(str, path.parents):
        # In a sticky folder, such as /tmp, nobody can replace what belongs to another.
        if may(folder, os.W_OK | os.X_OK) and not Path(folder).stat().st_mode & stat.S_ISVTX:
            return f"replace what is in {folder}"
    return None
