"""Saving one calendar, channel or other shared definition from a form."""

from collections import defaultdict
from typing import Any

from duly.errors import InvalidDefinition, NotFound, Problem, Refused
from duly.model.bundle import MODELS, Entry, KeyPath, Kind, Source
from duly.model.tasks.references import references
from duly.model.validation.fields import Definition
from duly.service.context import TopicService, one_of, storable
from duly.service.definitions.apply import apply_bundle, task_revision, write_review
from duly.service.definitions.diff import Applied
from duly.service.definitions.edit import read_one
from duly.service.definitions.other_uses import uses_outside_definitions
from duly.service.definitions.validate import ApplyOptions, Review, source_words
from duly.service.transactions import retried
from duly.store.definitions import shared_definitions, tasks
from duly.store.tables.definitions import DefinitionRecord
from duly.store.transaction import Tx
from duly.text import abridged
from duly.transitions.definitions.save import SharedEdit

SHARED_KINDS: tuple[Kind, ...] = tuple(kind for kind in MODELS if kind != "task")
_MAX_NAMED = 10


class SavedDefinition(Applied):
    """The result of saving a shared definition."""

    name: str
    summary: str
    """What happened, in a line."""


def shared_kind(word: str) -> Kind:
    return one_of(word, SHARED_KINDS, "kind of shared definition")


class SharedEditService(TopicService):
    @retried
    def save_definition(
        self, kind: str, name: str, yaml: str, *, replaces: str | None, dry_run: bool = False, reason: str | None = None
    ) -> SavedDefinition:
        """Save a definition. With `replaces=None` it must be new. Another name than `replaces` renames a calendar."""
        chosen = shared_kind(kind)
        self.ctx.actor.require("editor")
        self.ctx.actor.require_all_projects()
        bundle = read_one(chosen, storable(name.strip(), "The name"), yaml)
        name = bundle.entries[0].name if bundle.entries else name.strip()
        with self.ctx.write("editor", dry_run=dry_run) as tx:
            if not dry_run:
                tx.lock("definitions")
            stored = {row.name: row for row in shared_definitions.everything(tx) if row.kind == chosen}
            if name != replaces and name in stored:
                raise InvalidDefinition([Problem(f"there is a {chosen} {name!r} already. Choose another name", "name")])
            if replaces is not None and replaces not in stored:
                raise NotFound(f"There is no {chosen} {replaces!r}.")
            renamed = stored[replaces] if replaces is not None and replaces != name else None
            if renamed and not bundle.problems:
                bundle.entries += _users_with_new_name(tx, renamed, name)
            warnings = uses_outside_definitions(self.ctx, tx, chosen, [renamed.name]) if renamed else []
            options = ApplyOptions(overwrite=True, keep_source=True)
            applied = apply_bundle(self.ctx, tx, bundle, options, dry_run=dry_run, reason=reason)
            if renamed and not dry_run:
                removal = SharedEdit(chosen, renamed.name, None, renamed.written_by, renamed.body)
                write_review(self.ctx, tx, Review(shared=[removal]), draft=False)
                self.ctx.audit(tx, "rename", chosen, renamed.name, None, f"to {name}", reason=reason)
        if renamed:
            summary = f"Renamed the {chosen} {renamed.name} to {name}."
        else:
            summary = f"Saved the {chosen} {name}." if applied.changes else f"The {chosen} {name} is unchanged."
        fields = {**dict(applied), "warnings": [*applied.warnings, *warnings]}
        return SavedDefinition(**fields, name=name, summary=summary)


def _users_with_new_name(tx: Tx, old: DefinitionRecord, name: str) -> list[Entry]:
    """Return the tasks and timetables that use a calendar, with its new name in them."""
    if old.kind != "calendar":
        raise Refused(f"A {old.kind} cannot be renamed. Add one with the new name, and then delete this one.")
    owners = defaultdict(set)
    for link in shared_definitions.links_to(tx, old.kind, [old.name]):
        owners[link.owner_kind].add(link.owner)
    rows = tasks.named(tx, owners["task"]).values()
    users = [Entry("task", it.name, task_revision(tx, it.name, it.revision), Source(it.written_by)) for it in rows]
    for row in shared_definitions.everything(tx):
        if row.kind == "timetable" and row.name in owners["timetable"]:
            users.append(Entry(row.kind, row.name, MODELS[row.kind].model_validate(row.body), Source(row.written_by)))
    obstacles = [f"{row.name} has a draft, which this would discard" for row in rows if row.draft]
    obstacles += [
        f"{each.name} comes from {source_words(each.source.key)}"
        for each in users
        if each.source.key == "program" or each.source.key.startswith("file:")
    ]
    if obstacles:
        named = abridged(sorted(obstacles), _MAX_NAMED)
        raise Refused(f"{old.name} cannot be renamed here, since what uses it would have to change too: {named}.")
    return [Entry(each.kind, each.name, _renamed(each.spec, old.name, name), each.source) for each in users]


def _renamed(spec: Definition, old: str, new: str) -> Definition:
    data = spec.to_data()
    for each in references(spec):
        if (each.kind, each.name) == ("calendar", old):
            _set(data, each.path, new)
    return type(spec).model_validate(data)


def _set(data: Any, path: KeyPath, value: str) -> None:
    for key in path[:-1]:
        data = data[key]
    data[path[-1]] = value
