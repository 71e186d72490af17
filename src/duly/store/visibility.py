"""Limits a query to the tasks that its caller may see."""

import sqlalchemy as sa

from duly.model.permissions import Visibility
from duly.store.transaction import Tx


def is_visible(tx: Tx, table: sa.Table, visible: Visibility) -> sa.ColumnElement[bool]:
    """Match the rows whose task may be shown. The table has a `project`, and a `task` or else a `name`."""
    project, task = table.c.project, table.c.task if "task" in table.c else table.c.name
    granted = tx.among(project, visible.projects)
    if visible.tasks:  # a row with no project is about something else of that name, such as a user
        granted |= tx.among(task, visible.tasks) & project.is_not(None)
    return granted if visible.within is None else granted & (project == visible.within)
