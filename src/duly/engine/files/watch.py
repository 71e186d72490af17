"""Watches one task's folder, and queues a run for each file that is complete."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from duly.engine.files.names import short_hash
from duly.errors import BadValue
from duly.execution.output import storable
from duly.execution.project_access import access_of
from duly.execution.watched_folder import FoundFile, Listing, Location, done_path, list_folder, locate, read_version
from duly.model.runs.options import Cause, FileOrigin
from duly.model.schedules.triggers import DEFAULT_STABLE_FOR, FileSpec
from duly.model.secrets import Secrets
from duly.model.settings import Settings
from duly.model.tasks.projects import ProjectLimits
from duly.store.database import Store
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.triggers import SeenFile, TriggerRecord
from duly.store.transaction import Tx
from duly.store.triggers import seen_files, status
from duly.text import plural
from duly.timing.instants import DAY, SECOND, Micros, iso
from duly.transitions.triggers import file, problems
from duly.transitions.triggers.file import Arrival

KEEP_MISSING = 30 * DAY
"""How long a file is remembered that may only be out of sight, as on a share that is not mounted."""
PATIENCE = 60.0
"""After this many seconds with no answer from the file system, that is reported as a problem."""
_SLOWEST_READ = 1_000_000  # bytes a second
_RUNS_AT_ONCE = 100
_ROWS_AT_ONCE = 2000
_REFILL_EVERY = 0.2
_COMPARE_EVERY = 60.0
_REST = 5  # times as long as a scan took
_LOCK_TIMEOUT = 2.0


class Superseded(Exception):
    """The task was edited or deleted, or another worker watches its folder now."""


class _Candidate(NamedTuple):
    """A file whose stamp the store does not know."""

    found: FoundFile
    earlier_run: int | None


class FolderWatch:
    """One worker's watch on one folder. Its state in memory is only a cache: a new watch rebuilds it."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        task: TaskRecord,
        definition: Mapping[str, Any],
        spec: FileSpec,
        trigger: TriggerRecord,
        limits: ProjectLimits | None,
        clock: Callable[[], float],
    ) -> None:
        self.task = task
        self.token = trigger.token
        self.limits = limits
        self._store, self._spec, self._clock = store, spec, clock
        self._folder, self._cwd = definition.get("folder"), definition.get("cwd")
        self._trigger_id = trigger.id
        self._host = settings.machine
        self._interval = (spec.poll or settings.poll).total_seconds()
        self._access = access_of(limits)
        self._secrets = Secrets(self._access)
        self._location = Location("", ())
        self._unchanged_since: dict[str, tuple[str, float]] = {}
        self._ready: deque[_Candidate] = deque()
        self._errors: list[str] = []
        self._unreadable: dict[str, str] = {}
        self._incomplete: str | None = None
        self._known = 0
        self._noted: tuple[str | None, str | None] | None = None
        self._settled: tuple[int, float] | None = None
        """The hash of the last listing that left nothing to do, and when it was compared with the store."""
        self._scan_at = 0.0
        self._answer_by: float | None = None

    def step(self) -> float:
        try:
            if self._clock() >= self._scan_at:
                began = time.monotonic()
                self._scan()
                self._scan_at = self._clock() + max(self._interval, _REST * (time.monotonic() - began))
            moved = self._queue_runs()
            self._note(self._problem(), self._waiting())
        except Superseded:
            return self._interval
        until_scan = max(0.0, self._scan_at - self._clock())
        return min(until_scan, 0.01 if moved else _REFILL_EVERY) if self._ready else until_scan

    def continue_from(self, earlier: "FolderWatch") -> None:
        """Keep how long each file has been unchanged, so that an edit of the task does not restart `stable_for`."""
        self._unchanged_since = earlier._unchanged_since

    def report_if_stuck(self) -> None:
        """Note a file system that does not answer. Another thread calls this, since `step` is the one that hangs."""
        if (deadline := self._answer_by) is not None and self._clock() > deadline:
            self._note(f"On {self._host}, the folder of {self._spec.glob} does not answer. Check its mount.", None)

    def _scan(self) -> None:
        listed_at = self._clock()
        try:
            with self._waiting_for_disk(PATIENCE):
                self._location = locate(self._spec.glob, self._folder, self._cwd, self._secrets, self._access)
                listing = list_folder(self._location, self._spec.done_file, self._access)
        except BadValue as error:
            listing = Listing([], set(), [str(error)])
        self._errors = listing.errors
        summary = hash((*listing.files, *listing.devices, *listing.errors))
        if self._settled and self._settled[0] == summary and listed_at - self._settled[1] < _COMPARE_EVERY:
            return
        self._settled = None
        candidates, gone = self._compare(listing, listed_at)
        self._known = len(listing.files) - len(candidates)
        self._choose(candidates, listed_at)
        if not candidates and not gone:
            self._settled = summary, listed_at

    def _compare(self, listing: Listing, listed_at: float) -> tuple[list[_Candidate], bool]:
        """Return the files that may be new, and whether any were gone. Brings the store's records up to date."""
        unknown = {short_hash(found.name): found for found in listing.files}
        places = {device: self._place(device) for device in listing.devices | {it.device for it in listing.files}}
        in_sight = set() if listing.errors else set(places.values())
        candidates, any_gone = [], False
        for now, rows in self._pages():
            moved: dict[str, list[str]] = defaultdict(list)
            gone, missing = [], []
            for row in rows:
                if found := unknown.pop(row.name, None):
                    if found.stamp != row.stamp:
                        candidates.append(_Candidate(found, row.run_id))
                    if row.missing_since is not None or row.place != places[found.device]:
                        moved[places[found.device]].append(row.name)
                elif row.place in in_sight or now - (row.missing_since or now) > KEEP_MISSING:
                    gone.append(row.name)
                elif row.missing_since is None:
                    missing.append(row.name)
            if moved or gone or missing:
                with self._fenced() as (tx, _, _):
                    for place, names in moved.items():
                        seen_files.mark_seen(tx, self._trigger_id, names, place)
                    seen_files.mark_missing(tx, tx.now, self._trigger_id, missing)
                    # A job may move its file and, on failing, put it back. That is not a new arrival.
                    ended_by = tx.now - round((self._clock() - listed_at) * SECOND)
                    seen_files.delete_ended(tx, self._trigger_id, gone, ended_by)
            any_gone |= bool(gone)
        return candidates + [_Candidate(found, None) for found in unknown.values()], any_gone

    def _pages(self) -> Iterator[tuple[Micros, list[SeenFile]]]:
        after = ""
        while True:
            with self._store.read() as tx:
                rows = seen_files.page(tx, self._trigger_id, after, _ROWS_AT_ONCE)
            yield tx.now, rows
            if len(rows) < _ROWS_AT_ONCE:
                return
            after = rows[-1].name

    def _choose(self, candidates: list[_Candidate], listed_at: float) -> None:
        """Line up the complete files, oldest first. Rest is measured here, as a file server's clock may be wrong."""
        before, after, now = self._unchanged_since, {}, self._clock()
        ready, incomplete = [], []
        for candidate in sorted(candidates):
            found = candidate.found
            stamp, since = before.get(found.name, ("", now))
            since = since if stamp == found.stamp else now
            after[found.name] = found.stamp, since
            if self._is_complete(found, max(0.0, listed_at - since)):
                ready.append(candidate)
            else:
                incomplete.append(found)
        self._ready, self._unchanged_since = deque(ready), after
        self._unreadable = {name: why for name, why in self._unreadable.items() if name in self._unchanged_since}
        self._incomplete = self._describe_incomplete(incomplete) if incomplete else None

    def _is_complete(self, found: FoundFile, unchanged_for: float) -> bool:
        stable_for = self._spec.stable_for
        if self._spec.done_file is None:
            return unchanged_for >= (DEFAULT_STABLE_FOR if stable_for is None else stable_for).total_seconds()
        if found.done_ns is None:
            return False
        # A done file from before the last write is left over from an earlier delivery.
        is_fresh = found.done_ns >= min(found.modified_ns, found.changed_ns)
        return is_fresh or (stable_for is not None and unchanged_for >= stable_for.total_seconds())

    def _describe_incomplete(self, files: list[FoundFile]) -> str:
        first, why = files[0], "has not been unchanged for long enough"
        if self._spec.done_file:
            done = done_path(self._spec.done_file, self._location.path(first.name)).name
            why = f"has no {done} yet" if first.done_ns is None else f"is newer than its {done}"
        return f"{plural(len(files), 'file is', 'files are')} not complete: {first.name} {why}."

    def _queue_runs(self) -> bool:
        """Read the next files and queue their runs, up to the free capacity. Returns whether any were dealt with."""
        if not self._ready:
            return False
        with self._store.read() as tx:
            free = file.free_capacity(tx, tx.now, self.task, _RUNS_AT_ONCE)
        began, read = time.monotonic(), []
        for candidate in list(islice(self._ready, max(free, 0))):
            self._ready.popleft()
            if arrival := self._read(candidate):
                read.append((candidate, arrival))
            if time.monotonic() - began > 1:  # a large file keeps those before it waiting no longer
                break
        self._ready.extendleft(candidate for candidate, _ in reversed(read))
        if not read:
            return free > 0
        with self._fenced() as (tx, task, _):
            done = file.start_runs(tx, tx.now, task, self._trigger_id, [arrival for _, arrival in read])
        for _ in range(done):
            self._ready.popleft()
        return done > 0

    def _read(self, candidate: _Candidate) -> Arrival | None:
        found = candidate.found
        path = self._location.path(found.name)
        try:
            with self._waiting_for_disk(PATIENCE + found.size / _SLOWEST_READ):
                version = read_version(path, self._access)
        except (OSError, BadValue) as error:
            self._unreadable[found.name] = f"{path}: {error.strerror if isinstance(error, OSError) else error}"
            return None
        self._unreadable.pop(found.name, None)
        if version is None or version.stamp != found.stamp:
            return None
        cause: Cause = {
            "type": "file",
            "task": None,
            "run_id": None,
            "path": self._shown(path),
            "size": found.size,
            "modified_at": iso(min(max(found.modified_ns, 0), 2**63) // 1000),
        }
        origin = FileOrigin(self._spec.glob, found.name, *version)
        return Arrival(origin, short_hash(found.name), self._place(found.device), cause, candidate.earlier_run)

    def _place(self, device: int) -> str:
        return short_hash(repr((self._host, device, *self._location, self._spec.done_file)))

    def _problem(self) -> str | None:
        if not (errors := [*self._errors, *self._unreadable.values()]):
            return None
        more = f" (and {len(errors) - 1:,} more)" if errors[1:] else ""
        return self._shown(f"On {self._host}, {self._spec.glob} cannot be read: {min(errors)}{more}.")

    def _waiting(self) -> str | None:
        ready = "More files are complete, and wait in the folder for their turn." if self._ready else None
        known = f"{plural(self._known, 'file there has', 'files there have')} a run already." if self._known else None
        return self._shown(" ".join(filter(None, (ready, self._incomplete, known)))) or None

    def _note(self, problem: str | None, waiting: str | None) -> None:
        if (problem, waiting) != self._noted:
            with self._fenced() as (tx, _, trigger):
                problems.note(tx, tx.now, trigger, problem)
                status.update(tx, trigger.id, waiting=waiting)
            self._noted = problem, waiting

    def _shown(self, text: str) -> str:
        return storable(self._secrets.mask(text))

    @contextmanager
    def _fenced(self) -> Iterator[tuple[Tx, TaskRecord, TriggerRecord]]:
        with self._store.write(lock_timeout=_LOCK_TIMEOUT) as tx:
            if (locked := file.lock_watch(tx, self.task, self.token)) is None:
                raise Superseded
            yield tx, *locked

    @contextmanager
    def _waiting_for_disk(self, seconds: float) -> Iterator[None]:
        self._answer_by = self._clock() + seconds
        try:
            yield
        finally:
            self._answer_by = None
