"""What every part of the service stands on: the store, the caller, and the checks of both."""

import copy
import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Self

from duly.errors import BadValue, NotFound
from duly.model.permissions import AccessRole, Actor
from duly.model.settings import Settings
from duly.model.validation.names import did_you_mean
from duly.store.admin import audit
from duly.store.admin.audit import AuditEvent
from duly.store.database import Store
from duly.store.definitions import tasks
from duly.store.runs import runs
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros, from_micros, to_micros

When = datetime | str
"""An aware instant, or text such as `2027-01-05 06:30` or `*-2d`."""


class ServiceContext:
    def __init__(self, store: Store, settings: Settings, actor: Actor | None = None) -> None:
        self._store = store
        self._settings = settings
        self._actor = actor or Actor.local()

    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def actor(self) -> Actor:
        return self._actor

    def acting_as(self, actor: Actor) -> Self:
        """The same store, with this caller's permissions and name in the audit trail."""
        other = copy.copy(self)
        other._actor = actor
        return other

    def _reading(self, role: AccessRole = "viewer") -> AbstractContextManager[Tx]:
        self._actor.require(role)
        return self._store.read()

    def _changing(self, role: AccessRole) -> AbstractContextManager[Tx]:
        self._actor.require(role)
        return self._store.write()

    def _audit(self, tx: Tx, deeds: Sequence[AuditEvent], reason: str | None = None) -> None:
        audit.record(tx, tx.now, self._actor.name, deeds, reason and storable(reason, "The reason"))

    def _task(self, tx: Tx, name: str, *, lock: bool = False) -> Row:
        return self._tasks(tx, [name], lock=lock)[0]

    def _tasks(self, tx: Tx, names: Collection[str], *, lock: bool = False) -> list[Row]:
        """A task that the caller may not see does not exist."""
        names = list(dict.fromkeys(storable(name, "The task's name") for name in names))
        found = tasks.named(tx, names, lock=lock)
        for name in names:
            if name not in found or not self._actor.sees(found[name].project):
                hint = did_you_mean(name, tasks.names(tx, projects=self._actor.projects))
                raise NotFound(f"There is no task {name!r}.{hint or ' `duly list` shows them all.'}")
        return [found[name] for name in names]

    def _run(self, tx: Tx, run_id: int, *, lock: bool = False) -> Row:
        run = runs.get(tx, run_id, lock=lock)
        if run is None or not self._actor.sees(run.project):
            raise NotFound(f"There is no run {run_id}; it may have been pruned. `duly runs` shows the latest.")
        return run

    def _projects(self, project: str | None = None) -> Collection[str] | None:
        """The projects to show, or None for all."""
        if project is None:
            return self._actor.projects
        return [storable(project, "The project's name")] if self._actor.sees(project) else []


def storable(text: str, what: str) -> str:
    """Also in one spelling: macOS writes an accent as two characters."""
    if len(text) > 2000 or re.search("[\0\ud800-\udfff]", text):
        raise BadValue(f"{what} is longer than 2,000 characters, or holds one that is not text. Type it again.")
    return unicodedata.normalize("NFC", text)


def instant(when: When, now: Micros, timezone: str | None = None, *, end_of_day: bool = False) -> Micros:
    """Text without an offset is read in `timezone`, or else in the machine's."""
    if isinstance(when, datetime):
        if when.utcoffset() is None:
            raise BadValue(f"{when} has no time zone. Give an aware datetime, or text.")
        return to_micros(when)
    from duly.timing.relative_times import parse_moment
    from duly.timing.zones import zone

    local = zone(timezone or machine_zone())
    return to_micros(parse_moment(when, now=from_micros(now), zone=local, end_of_day=end_of_day))


def machine_zone() -> str:
    import tzlocal

    return tzlocal.get_localzone_name() or "UTC"


def local_text(at: Micros, timezone: str) -> str:
    """For a sentence."""
    from duly.timing.zones import zone

    return from_micros(at).astimezone(zone(timezone)).strftime("%Y-%m-%d %H:%M:%S %Z")


def checked_page(limit: int | None, offset: int = 0) -> None:
    if not (0 <= offset < 2**31 and (limit is None or 0 < limit < 2**31)):
        raise BadValue(f"A limit is 1 or more, and an offset 0 or more; these are {limit} and {offset}.")


def one_of(word: str, choices: tuple[str, ...], what: str) -> str:
    if (tidy := word.strip().lower().replace(" ", "_")) not in choices:
        hint = did_you_mean(word, choices) or f" Use one of: {', '.join(choices)}."
        raise BadValue(f"{word!r} is not a {what}.{hint}")
    return tidy
