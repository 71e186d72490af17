"""Keeps an old version of a program from undoing what a newer one has saved."""

from dataclasses import replace
from typing import Any

from duly.errors import Problem
from duly.model.bundle import Bundle
from duly.store import nodes
from duly.store.definitions import revisions
from duly.store.definitions.revisions import RevisionBody
from duly.store.transaction import Tx
from duly.text import abridged


def without_rollbacks(tx: Tx, bundle: Bundle) -> Bundle:
    """Leave out each task that a live node declares, if the program's version of it has been saved before."""
    served = nodes.registered_on(tx, [node.id for node in nodes.alive(tx, tx.now)])
    declared = {
        entry.name: RevisionBody.of(entry.spec.to_data()).data()
        for entry in bundle.entries
        if entry.kind == "task" and entry.name in served
    }
    deployed = revisions.deployed(tx, declared.keys())
    changed = {name for name, body in deployed.items() if not _is_declared(body, declared[name])}
    older = sorted(name for name in changed if _was_saved(tx, name, declared[name]))
    kept = [*older, *(deployed.keys() - changed)]
    skipped = {("task", name) for name in kept} | {("calendar", f"{name} calendar") for name in kept}
    message = (
        f"This program declares an earlier revision of {abridged(older, 20)}. The deployed one stays, "
        "since a node runs it. To go back, call start() or apply_declared()."
    )
    return replace(
        bundle,
        entries=[entry for entry in bundle.entries if (entry.kind, entry.name) not in skipped],
        warnings=[*bundle.warnings, *([Problem(message)] if older else [])],
    )


def _was_saved(tx: Tx, task: str, declared: dict[str, Any]) -> bool:
    bodies = (RevisionBody(it.definition, it.params, it.schedule) for it in revisions.history(tx, task))
    return any(_is_declared(body, declared) for body in bodies)


def _is_declared(body: RevisionBody, declared: dict[str, Any]) -> bool:
    saved = body.data()
    return saved == {"timezone": saved.get("timezone"), **declared}  # saving fills in the zone
