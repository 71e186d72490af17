"""Versions of what people edit, so that a change made from an outdated view can be refused."""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from duly.errors import BadValue, NotFound, Stale
from duly.model.bundle import MODELS
from duly.service.auth.accounts import AccountService
from duly.service.auth.credentials import digest
from duly.service.context import ServiceContext, one_of, storable
from duly.service.tasks.show import may_read
from duly.service.timetables.queries import timetable_name
from duly.store.admin import audit
from duly.store.definitions import shared_definitions, tasks, timed_pauses
from duly.store.runs import lock_holders
from duly.store.timetables import entries, timetables
from duly.store.transaction import Tx


class Version(NamedTuple):
    """One state of one subject. As text it names its subject, so any request can depend on any version."""

    kind: str
    name: str
    state: str

    def __str__(self) -> str:
        return f"{self.kind}:{quote(self.name, safe='')}:{self.state}"

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = text.split(":")
        if len(parts) != 3 or parts[0] not in _SUBJECTS:
            raise BadValue(f"{text[:80]!r} is not a version. Get one from /api/v1/versions/KIND/NAME.")
        return cls(parts[0], storable(unquote(parts[1]), "The name in a version"), parts[2])


def current_version(ctx: ServiceContext, kind: str, name: str) -> Version:
    """Return a subject's version. Read it before the subject: a change in between is then refused, and not lost."""
    kind, name = one_of(kind, _SUBJECTS, "kind of version"), storable(name, "The name")
    with ctx.read() as tx:
        return _version(ctx, tx, kind, name)


def require_current(ctx: ServiceContext, tx: Tx, versions: list[Version], *, lock: bool) -> None:
    """Raise Stale unless each version is current. With `lock`, they stay so until the commit."""
    if lock and versions:
        tx.lock("definitions")
        tasks.named(tx, [each.name for each in versions if each.kind in ("task", "pause")], lock=True)
        in_periods = {each.name.partition(":")[0] for each in versions if each.kind in ("period", "entry")}
        timetables.lock_existing(tx, sorted(in_periods))
        if any(each.kind in ("user", "token") for each in versions):
            tx.lock("accounts")
    for seen in versions:
        subject = _SUBJECTS[seen.kind]
        what = subject.words.format(seen.name)
        try:
            if _version(ctx, tx, seen.kind, seen.name) == seen:
                continue
        except NotFound:
            raise Stale(f"{what} has been deleted since you opened it.") from None
        name = seen.name.partition(":")[0]
        latest = audit.search(tx, name=name, kind=subject.audited_as, visible=ctx.actor.visibility, limit=1)
        who = "".join(f" The latest action on it is “{it.action}”, by {it.actor}{_because(it.reason)}" for it in latest)
        raise Stale(f"{what} has changed since you opened it.{who}")


def _because(reason: str | None) -> str:
    return f": {reason.rstrip('.')}." if reason else "."


def _version(ctx: ServiceContext, tx: Tx, kind: str, name: str) -> Version:
    state = _SUBJECTS[kind].state(ctx, tx, name)
    return Version(kind, name, digest(json.dumps(state, sort_keys=True))[:20])


def _task(ctx: ServiceContext, tx: Tx, name: str) -> object:
    row = ctx.task(tx, name)
    return row.created_at, row.changed_at, row.revision, row.draft


def _pause(ctx: ServiceContext, tx: Tx, name: str) -> object:
    row = ctx.task(tx, name)
    begun = [each.id for each in timed_pauses.by_task(tx, [row.name]).get(row.name, ()) if each.begins_at <= tx.now]
    return row.paused_at, row.paused_by, row.pause_reason, row.paused_until, begun


def _run(ctx: ServiceContext, tx: Tx, name: str) -> object:
    run = ctx.run(tx, int(name) if name.isdecimal() and len(name) < 19 else 0)
    return run.ended_at, run.options.retried_at


def _definition(kind: str, ctx: ServiceContext, tx: Tx, name: str) -> object:
    if kind == "timetable":
        timetable_name(ctx, tx, name)
    row = next((it for it in shared_definitions.everything(tx) if (it.kind, it.name) == (kind, name)), None)
    if row is None or (kind == "project" and not ctx.actor.sees(name)):
        raise NotFound(f"There is no {kind} {name!r}.")
    # A digest of a body that the caller may not read would let them test guesses at its password.
    return row.changed_at, row.written_by, may_read(ctx.actor, kind) and row.body


def _period(ctx: ServiceContext, tx: Tx, name: str) -> object:
    state = timetables.get(tx, timetable_name(ctx, tx, name))
    return state and (state.period_id, state.suspended_at, state.holds_steps)


def _entry(ctx: ServiceContext, tx: Tx, name: str) -> object:
    timetable, _, entry = name.partition(":")
    state = timetables.get(tx, timetable_name(ctx, tx, timetable))
    row = state and entries.named(tx, timetable, state.period_id or 0, entry)
    return row and (row.id, row.run_id, row.spec)


def _holders(ctx: ServiceContext, tx: Tx, name: str) -> object:
    return sorted((hold.run_id or 0, hold.holder) for hold in lock_holders.everything(tx) if hold.lock == name)


def _user(ctx: ServiceContext, tx: Tx, name: str) -> object:
    ctx.actor.require("admin")
    return AccountService(ctx).user_record(tx, name)._replace(last_login_at=None)


def _token(ctx: ServiceContext, tx: Tx, name: str) -> object:
    ctx.actor.require("admin")
    return AccountService(ctx).token_record(tx, name)


class _Subject(NamedTuple):
    state: Callable[[ServiceContext, Tx, str], object]
    """Returns JSON values that change with the subject. It raises NotFound for one that the caller cannot see."""
    words: str
    audited_as: str


_SUBJECTS: dict[str, _Subject] = {
    **{str(kind): _Subject(partial(_definition, kind), f"The {kind} {{}}", kind) for kind in MODELS},
    "task": _Subject(_task, "The task {}", "task"),
    "pause": _Subject(_pause, "The pause of {}", "task"),
    "run": _Subject(_run, "Run {}", "run"),
    "period": _Subject(_period, "The period of {}", "timetable"),
    "entry": _Subject(_entry, "The entry {}", "timetable"),
    "holders": _Subject(_holders, "The hold on {}", "lock"),
    "user": _Subject(_user, "The user {}", "user"),
    "token": _Subject(_token, "The token {}", "token"),
}
