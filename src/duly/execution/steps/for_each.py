"""`for_each`: lists the items, and runs one action for each of them."""

import glob
import hashlib
import itertools
import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, wait
from dataclasses import replace
from typing import Any

from duly.errors import BadValue
from duly.execution.globs import unseen_paths
from duly.execution.launcher import Launcher
from duly.execution.output import storable
from duly.execution.process.warm_child import WarmChild
from duly.execution.scope import Scope
from duly.execution.steps.runner import Runner, RunWork, combine_results, note_positions, noted_positions, success
from duly.model.runs.outcome import WARNING, Outcome, Part
from duly.model.runs.positions import Positions
from duly.model.secrets import REFERENCE
from duly.model.tasks.steps import MAX_ITEMS, ForEach, Work
from duly.text import plural
from duly.timing.instants import Micros

MAX_KEY = 200
FLUSH_EVERY = 0.25
MAX_NAMED = 10


def matches(pattern: str, scope: Scope, most: int = 1) -> Iterator[str]:
    """Yield the first paths that match a glob, as a shell in the working folder would give them."""
    pattern = scope.access.expand(scope.resolve(pattern))
    return iter(scope.access.call(_first_matches, pattern, scope.working_folder(), most))


def _first_matches(pattern: str, folder: str, most: int) -> list[str]:
    return list(itertools.islice(glob.iglob(pattern, root_dir=folder, recursive=True), most))  # noqa: PTH207


def unseen_by(pattern: str, scope: Scope, *, may_be_missing: bool = False) -> str | None:
    """Say what a glob could not read. Raises BadValue if it cannot read the folder at which it begins."""
    resolved = scope.access.expand(scope.resolve(pattern))
    try:
        return scope.access.call(unseen_paths, resolved, scope.working_folder(), may_be_missing)
    except OSError as error:
        raise BadValue(f"{pattern} cannot be read: {error.strerror}") from None


def list_items(source: ForEach, scope: Scope, launcher: Launcher, child: WarmChild | None = None) -> Outcome:
    """List the items. The outcome's result holds them by key, as they may be stored, and its message warns."""
    values: Iterable[Any] = source.items or ()
    unseen = None
    if source.query and source.connection:
        rows = launcher.query_items(source.connection, source.query, scope, child)
        if rows.state != "succeeded":
            return rows
        values = rows.result
    elif source.glob:
        try:
            paths = sorted(matches(source.glob, scope, MAX_ITEMS + 1))
            unseen = unseen_by(source.glob, scope) if len(paths) <= MAX_ITEMS else None
        except BadValue as error:
            return scope.failed("could_not_start", str(error))
        if len(paths) > MAX_ITEMS:
            return scope.failed("could_not_start", f"{source.glob} matches more than {MAX_ITEMS:,} files. Narrow it")
        values = _with_references(paths, source.glob, scope)
    return Outcome(message=unseen and scope.attempt.one_line(unseen), result=_by_key(values))


def item_scope(source: ForEach, key: str, value: Any, scope: Scope) -> Scope:
    if source.glob and "${" in source.glob:
        value = scope.resolve(value)
    window = scope.window and (position(key, scope) - scope.attempt.job.lookback, scope.window[1])
    return replace(scope, item=value, item_key=key, window=window)


def position_key(key: str, scope: Scope) -> str:
    return f"{scope.step}/{key}" if scope.step else key


def position(key: str, scope: Scope) -> Micros:
    """Return how far the item has been read. A new one is at the watermark."""
    assert scope.window is not None
    job = scope.attempt.job
    return (job.positions or {}).get(position_key(key, scope), scope.window[0] + job.lookback)


def _with_references(paths: list[str], pattern: str, scope: Scope) -> list[str]:
    """Put references back in place of the secrets that the paths hold, until `item_scope` resolves them."""
    if "${" not in pattern:
        return paths
    paths = [path.replace("${", "$${") for path in paths]
    for found in REFERENCE.finditer(pattern):
        if found[1] and (value := scope.resolve(found[0])):
            paths = [path.replace(value, found[0], 1) for path in paths]
    return paths


def _by_key(values: Iterable[Any]) -> dict[str, Any]:
    """Give each item a unique key that can be stored."""
    items: dict[str, Any] = {}
    repeats: Counter[str] = Counter()
    for value in values:
        text = value if isinstance(value, str) and value else json.dumps(value, sort_keys=True, ensure_ascii=False)
        if len(text) > MAX_KEY or storable(text) != text:
            digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
            text = f"{storable(text)[: MAX_KEY - 20]}…{digest}"
        key = text
        while key in items:
            repeats[text] += 1
            key = f"{text} ({repeats[text] + 1})"
        items[key] = value
    return items


class ForEachLoop:
    """Runs the items that an earlier attempt has not finished, several at a time."""

    def __init__(self, work: Work, source: ForEach, scope: Scope, runner: Runner, run_work: RunWork) -> None:
        self._work, self._source, self._scope, self._runner, self._run_work = work, source, scope, runner, run_work
        self._progress = runner.progress
        self._parts: list[Part] = []
        self._queue: deque[Part] = deque()
        self._failures: list[tuple[str, Outcome]] = []
        self._positions: Positions = {}
        self._warnings: dict[str, str | None] = {}

    def run(self) -> Outcome:
        # Those that were started come first: a rollout must not go past the item at which it stopped.
        recorded = sorted(self._progress.items(self._scope), key=lambda part: (part.started_at is None, part.position))
        earlier = {part.item: part for part in recorded} if self._runner.resumes else {}
        listing = Outcome(result={key: part.value for key, part in earlier.items()}) if earlier else self._list()
        if listing.state != "succeeded":
            return listing
        if listing.message:
            self._warnings["for_each"] = listing.message
            self._scope.log("warning", f"Items may be missing: {listing.message}")
        for key, value in listing.result.items():
            if self._scope.window:  # set for all: a failure that is forgiven must not move on with the watermark
                self._positions[position_key(key, self._scope)] = position(key, self._scope)
            if key in earlier and earlier[key].state == "succeeded" and (not self._scope.window or self._is_read(key)):
                self._parts.append(earlier[key])
                self._keep(noted_positions(replace(self._scope, item_key=key)))
                continue
            self._parts.append(part := self._progress.add_waiting(self._scope.step, key, value))
            if self._is_read(key):
                self._progress.end(part, Outcome(message="already read up to the window's end"))
            else:
                self._queue.append(part)
        self._progress.flush()
        self._run_all()
        outcome = self._outcome()
        self._progress.abandon(self._queue, outcome)
        return outcome

    def _list(self) -> Outcome:
        transaction = self._runner.transaction
        if transaction and self._source.connection == transaction.connection:  # it sees what earlier steps wrote
            with transaction.child() as child:
                return list_items(self._source, self._scope, self._runner.launcher, child)
        return list_items(self._source, self._scope, self._runner.launcher)

    def _run_all(self) -> None:
        with self._runner.thread_pool(self._source.parallel, "duly-item") as pool:
            running = {pool.submit(self._take_items) for _ in range(min(self._source.parallel, len(self._queue)))}
            while running:
                ended, running = wait(running, FLUSH_EVERY, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                self._progress.flush()
                if self._scope.step is None:
                    left = len(self._queue) + len(running)
                    self._scope.attempt.measure({}, progress=max(0, 1 - left / len(self._parts)))

    def _take_items(self) -> None:
        most = (self._source.max_failures or MAX_ITEMS) if self._runner.resumes else 1
        while not self._scope.halted() and len(self._failures) < most:
            try:
                part = self._queue.popleft()
            except IndexError:
                return
            self._progress.end(part, self._run_item(part))

    def _run_item(self, part: Part) -> Outcome:
        self._progress.begin(part)
        transaction = self._runner.transaction
        if self._scope.atomic and not (transaction and transaction.covers(self._work)):
            self._progress.flush()  # whoever undoes this run must know of the item before it has any effect
        scope = item_scope(self._source, part.item, part.value, self._scope)
        reached = {position_key(part.item, self._scope): scope.window[1]} if scope.window else {}
        outcome = self._run_work(self._work, scope)
        if outcome.state == "succeeded":
            if outcome.positions and self._runner.resumes and not scope.window:  # with one, the item is read again
                note_positions(scope, outcome.positions)
            self._keep({**reached, **(outcome.positions or {})})
        elif outcome.state == "skipped":
            scope.log("notice", f"Item {part.item} was skipped: {outcome.message}")
        else:
            self._failures.append((part.item, outcome))
            if outcome.message:
                scope.log("error", f"Item {part.item} failed: {outcome.message}")
        return outcome

    def _keep(self, reached: Positions) -> None:
        self._positions.update(reached)
        self._runner.read_positions.update(reached)

    def _is_read(self, key: str) -> bool:
        stored = (self._scope.attempt.job.positions or {}).get(position_key(key, self._scope))
        return bool(self._scope.window and stored is not None and stored >= self._scope.window[1])

    def _outcome(self) -> Outcome:
        if not self._failures and not self._queue:
            outcome = self._without_failures()
        elif self._scope.halted():
            outcome = self._scope.halt_outcome()
        else:
            failures = sorted(self._failures, key=lambda failure: failure[0])
            names = ", ".join(key for key, _ in failures[:MAX_NAMED])
            more = f" and {len(failures) - MAX_NAMED:,} more" if len(failures) > MAX_NAMED else ""
            message = f"{len(failures):,} of {plural(len(self._parts), 'item')} failed: {names}{more}"
            if self._source.max_failures and self._queue:
                message += f"; {len(self._queue):,} not started"
            outcome = self._scope.failed("items_failed", f"{message} ({failures[0][0]}: {failures[0][1].message})")
            outcome.retry_after = max(failure.retry_after or 0 for _, failure in failures) or None
            outcome.failed_parts = frozenset(labels for _, failure in failures for labels in failure.failure_labels())
        results = {part.item: part.result for part in self._parts if part.result is not None}
        outcome.result, outcome.positions = combine_results(results, self._scope), self._positions or None
        return outcome

    def _without_failures(self) -> Outcome:
        if self._parts and all(part.state == "skipped" for part in self._parts):
            first = self._parts[0]
            message = self._scope.attempt.one_line(f"every item was skipped ({first.item}: {first.message})")
            return Outcome("skipped", "exit_code", message, first.exit_code)
        warnings = {f"item {part.item}": part.message for part in self._parts if part.reason == WARNING}
        return success(self._warnings | warnings, self._scope)
