"""`for_each`: one action over many items."""

from collections import deque
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from duly.actions.scope import Scope
from duly.engine.steps.listing import item_scope, list_items, position, position_key
from duly.engine.steps.runner import Perform, Runner, gathered
from duly.model.outcome import Outcome, Part
from duly.model.steps import ForEach, Work
from duly.timing.instants import Micros

FLUSH_EVERY = 0.25
MOST_NAMED = 10


class Items:
    def __init__(self, work: Work, source: ForEach, scope: Scope, runner: Runner, perform: Perform) -> None:
        self._work, self._source, self._scope, self._runner, self._perform = work, source, scope, runner, perform
        self._ledger = runner.ledger
        self._parts: list[Part] = []
        self._queue: deque[Part] = deque()
        self._failures: list[tuple[str, Outcome]] = []
        self._positions: dict[str, Micros] = {}

    def run(self) -> Outcome:
        earlier = {part.item: part for part in self._ledger.items(self._scope)} if self._runner.resumes else {}
        listing = Outcome(result={key: part.value for key, part in earlier.items()}) if earlier else self._list()
        if listing.state != "succeeded":
            return listing
        for key, value in listing.result.items():
            if self._scope.window:  # set for all: a failure that is forgiven must not move on with the watermark
                self._positions[position_key(key, self._scope)] = position(key, self._scope)
            if key in earlier and earlier[key].state == "succeeded" and (not self._scope.window or self._is_read(key)):
                self._parts.append(earlier[key])
                continue
            self._parts.append(part := self._ledger.expect(self._scope.step, key, value))
            if self._is_read(key):
                self._ledger.end(part, Outcome(message="already read up to the window's end"))
            else:
                self._queue.append(part)
        self._ledger.flush()
        self._drive()
        outcome = self._outcome()
        for part in self._queue:
            self._ledger.end(part, Outcome("cancelled" if outcome.state == "cancelled" else "skipped", outcome.reason))
        self._ledger.flush()
        return outcome

    def _list(self) -> Outcome:
        transaction = self._runner.transaction
        if transaction and self._source.connection == transaction.connection:  # it sees what earlier steps wrote
            with transaction.child() as child:
                return list_items(self._source, self._scope, self._runner.launcher, child)
        return list_items(self._source, self._scope, self._runner.launcher)

    def _drive(self) -> None:
        with ThreadPoolExecutor(self._source.parallel, "duly-item") as pool, self._runner.stopping_if_fenced():
            running = {pool.submit(self._take_items) for _ in range(min(self._source.parallel, len(self._queue)))}
            while running:
                ended, running = wait(running, FLUSH_EVERY, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                self._ledger.flush()
                if self._scope.step is None:
                    left = len(self._queue) + len(running)
                    self._scope.attempt.measure({}, progress=max(0, 1 - left / len(self._parts)))

    def _take_items(self) -> None:
        while not self._scope.halted() and (self._runner.resumes or not self._failures):
            try:
                part = self._queue.popleft()
            except IndexError:
                return
            self._ledger.end(part, self._run_item(part))

    def _run_item(self, part: Part) -> Outcome:
        self._ledger.begin(part)
        transaction = self._runner.transaction
        if self._scope.atomic and not (transaction and transaction.covers(self._work)):
            self._ledger.flush()  # whoever undoes this run must know of the item before it has any effect
        scope = item_scope(self._source, part.item, part.value, self._scope)
        reached = {position_key(part.item, self._scope): scope.window[1]} if scope.window else {}
        outcome = self._perform(self._work, scope)
        if outcome.state == "succeeded":
            for positions in (self._positions, self._runner.settled):
                positions.update(reached | (outcome.positions or {}))
        else:
            self._failures.append((part.item, outcome))
            if outcome.message:
                scope.log("error", f"Item {part.item} failed: {outcome.message}")
        return outcome

    def _is_read(self, key: str) -> bool:
        stored = (self._scope.attempt.job.positions or {}).get(position_key(key, self._scope))
        return bool(self._scope.window and stored is not None and stored >= self._scope.window[1])

    def _outcome(self) -> Outcome:
        if not self._failures and not self._queue:
            outcome = Outcome()
        elif self._scope.halted():
            outcome = self._scope.halt_outcome()
        else:
            failures = sorted(self._failures, key=lambda failure: failure[0])
            names = ", ".join(key for key, _ in failures[:MOST_NAMED])
            more = f" and {len(failures) - MOST_NAMED:,} more" if len(failures) > MOST_NAMED else ""
            words = f"{len(failures):,} of {len(self._parts):,} items failed: {names}{more}"
            outcome = self._scope.failed("items_failed", f"{words} ({failures[0][0]}: {failures[0][1].message})")
            outcome.retry_after = max(failure.retry_after or 0 for _, failure in failures) or None
        results = {part.item: part.result for part in self._parts if part.result is not None}
        outcome.result, outcome.positions = gathered(results, self._scope), self._positions or None
        return outcome
