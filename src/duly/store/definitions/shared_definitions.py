"""Definitions other than tasks, the links between all of them, and the files that they came from."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from duly.store.batches import batch_insert
from duly.store.tables.definitions import DefinitionRecord, Link, applied_files, definitions, links, tasks
from duly.store.transaction import Tx
from duly.timing.instants import Micros

_ADD_LINKS = batch_insert(links, Link._fields, "DO NOTHING")


def everything(tx: Tx) -> list[DefinitionRecord]:
    return tx.all(DefinitionRecord, sa.select(definitions).order_by(definitions.c.kind, definitions.c.name))


def changed_at(tx: Tx, kind: str, name: str) -> Micros | None:
    return tx.integer(sa.select(definitions.c.changed_at).where(definitions.c.kind == kind, definitions.c.name == name))


def any_of(tx: Tx, kind: str) -> bool:
    return tx.value(sa.select(definitions.c.name).where(definitions.c.kind == kind).limit(1)) is not None


def save(tx: Tx, now: Micros, kind: str, name: str, body: dict[str, Any], written_by: str) -> None:
    tx.upsert(definitions, [{"kind": kind, "name": name, "body": body, "written_by": written_by, "changed_at": now}])


def delete(tx: Tx, kind: str, name: str) -> None:
    tx.execute(sa.delete(definitions).where(definitions.c.kind == kind, definitions.c.name == name))


def replace_links(tx: Tx, kind: str, owners: Collection[str], new: Sequence[Link]) -> None:
    if owners:
        tx.execute(sa.delete(links).where(links.c.owner_kind == kind, tx.among(links.c.owner, owners)))
    tx.write_many(_ADD_LINKS, new)


def links_to(tx: Tx, kind: str, targets: Collection[str]) -> list[Link]:
    return _links(tx, links.c.target_kind == kind, tx.among(links.c.target, targets))


def tasks_using(tx: Tx, kind: str, targets: Collection[str]) -> set[str]:
    return {link.owner for link in links_to(tx, kind, targets) if link.owner_kind == "task"}


def links_from(tx: Tx, kind: str, owners: Collection[str]) -> list[Link]:
    return _links(tx, links.c.owner_kind == kind, tx.among(links.c.owner, owners))


def links_between_tasks(tx: Tx, role: str) -> list[Link]:
    return _links(tx, links.c.target_kind == "task", links.c.role == role)


def _links(tx: Tx, *conditions: sa.ColumnElement[bool]) -> list[Link]:
    return sorted(tx.all(Link, sa.select(links).where(*conditions)))


def applied_digest(tx: Tx, source: str) -> str | None:
    digest: str | None = tx.value(sa.select(applied_files.c.digest).where(applied_files.c.source == source))
    return digest


def save_applied_digest(tx: Tx, source: str, digest: str) -> None:
    if applied_digest(tx, source) != digest:
        tx.upsert(applied_files, [{"source": source, "digest": digest}])


def applied_sources(tx: Tx) -> list[str]:
    return tx.values(sa.select(applied_files.c.source))


def save_applied_folder(tx: Tx, folder: str) -> None:
    save_applied_digest(tx, f"folder:{folder}", "")


def applied_folders(tx: Tx) -> list[str]:
    """Return the folders that have been applied as a whole."""
    return [source.removeprefix("folder:") for source in applied_sources(tx) if source.startswith("folder:")]


def forget_applied(tx: Tx, sources: Collection[str]) -> None:
    if sources:
        tx.execute(sa.delete(applied_files).where(tx.among(applied_files.c.source, sources)))


def writers(tx: Tx) -> list[str]:
    """Return each source that a task or another definition came from."""
    return tx.values(sa.union(sa.select(tasks.c.written_by), sa.select(definitions.c.written_by)))


def set_writer(tx: Tx, kind: str, name: str, written_by: str) -> None:
    named = sa.and_(definitions.c.kind == kind, definitions.c.name == name)
    tx.execute(sa.update(definitions).where(named).values(written_by=written_by))


def targets(tx: Tx, kind: str) -> list[str]:
    """Return the names of this kind that any definition uses, whether they are defined or not."""
    return tx.values(sa.select(links.c.target).where(links.c.target_kind == kind).distinct())
