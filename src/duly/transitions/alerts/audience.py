"""Which other tasks a task's alerts and messages may give details of."""

from collections.abc import Callable
from functools import cache

from duly.store.auth import accounts
from duly.store.transaction import Tx


def seen_with(tx: Tx, project: str, task: str) -> Callable[[str, str], bool]:
    """Return a test, given another task's project and name, of whether all who see this task see that one too."""

    @cache
    def grants() -> list[list[str]]:
        everyone = [(it.projects, it.tasks) for it in accounts.all_users(tx)]
        everyone += [(it.projects, it.tasks) for it in accounts.all_tokens(tx)]
        return [names for projects, names in everyone if names and task in names and project not in (projects or ())]

    return lambda its_project, name: its_project == project and all(name in names for names in grants())
