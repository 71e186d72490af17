"""The tasks that a caller who is limited to projects must neither name nor learn of when saving."""

import json
from collections.abc import Collection

from duly.errors import Forbidden
from duly.model.permissions import Actor
from duly.store.definitions import revisions, tasks
from duly.store.transaction import Tx

OUTSIDE = "a task outside your projects"


def hidden_tasks(tx: Tx, actor: Actor) -> set[str]:
    return set() if actor.projects is None else {*tasks.names(tx)} - {*tasks.names(tx, actor.visibility)}


def require_unused_names(tx: Tx, actor: Actor, new: Collection[str]) -> None:
    """Refuse the name of another project's removed task. A new task would inherit its revisions and last result."""
    for name, number in revisions.highest_numbers(tx, new).items() if actor.projects is not None else ():
        body = revisions.get(tx, name, number)
        if body and not actor.sees(json.loads(body.definition).get("project", "default")):
            raise name_is_taken(name)


def name_is_taken(name: str) -> Forbidden:
    return Forbidden(f"The name {name!r} is taken in a project that you have no access to. Choose another.")
