"""Reading and following the log."""

import time
from collections.abc import Collection, Generator
from contextlib import suppress

from duly.errors import BadValue, NotFound, StoreUnavailable
from duly.model.runs.log import LogEntry, LogFilter, LogPosition
from duly.model.runs.state import LEVELS, USUAL_LEVELS, Level
from duly.service.context import TopicService, When, checked_page, instant, one_of, split_words, storable
from duly.service.views import Instant, View
from duly.store.database import Store
from duly.store.history import log_search
from duly.store.history.log_tail import LogTail
from duly.store.transaction import Tx

Levels = str | Collection[str] | None
_POLL_SECONDS = 0.2


class LogView(View):
    """One line of a run's log."""

    cursor: str
    """A permanent id of the line. Pass it as `before` or `after`."""
    at: Instant
    level: Level
    task: str
    run_id: int
    attempt: int
    step: str | None
    item: str | None
    text: str


def _views(found: list[LogEntry]) -> list[LogView]:
    return [
        LogView.of(**it._asdict(), cursor=it.position.cursor(), at=it.position.at, run_id=it.position.run_id)
        for it in found
    ]


class LogFollower:
    """Gives each new line once, however late it reaches the store. It holds no connection between polls."""

    def __init__(self, store: Store, tx: Tx, wanted: LogFilter, tail: int) -> None:
        self._store = store
        self._run = wanted.run
        self._tail = LogTail(tx, wanted)
        self._backlog = log_search.newest(tx, wanted, tail)[::-1] if tail else []

    @property
    def ended(self) -> bool:
        """Whether it follows one run, which has ended, and has given all of its lines."""
        return self._run is not None and not self._tail.pending and not self._backlog

    def poll(self) -> list[LogView]:
        """Return the lines since the last poll, oldest first. It does not wait."""
        with self._store.read() as tx:
            self._backlog += self._tail.read(tx)
        found, self._backlog = self._backlog, []
        return _views(found)


class LogService(TopicService):
    def logs(
        self,
        task: str | None = None,
        *,
        run: int | None = None,
        step: str | None = None,
        project: str | None = None,
        since: When | None = None,
        until: When | None = None,
        levels: Levels = None,
        text: str | None = None,
        limit: int = 100,
        offset: int = 0,
        before: str | None = None,
        after: str | None = None,
    ) -> list[LogView]:
        """List log lines, newest first. `levels` names those to show, or is `all`; by default not debug or trace.

        `before` takes the last line's cursor, and gives the next page. `after` is for polling one `run`: it takes
        the newest cursor so far, and gives the `limit` lines that come next.
        """
        checked_page(limit, offset)
        if after is not None and (run is None or before is not None or offset):
            raise BadValue("`after` goes with one run, and not with `before` or `offset`. Or follow the log instead.")
        with self.ctx.read() as tx:
            wanted = self._log_filter(tx, task, run, step, project, levels, text, since, until)
            if after is not None:
                return _views(log_search.following(tx, wanted, limit, LogPosition.parse(after))[::-1])
            found = log_search.newest(tx, wanted, limit + offset, None if before is None else LogPosition.parse(before))
        return _views(found[offset:])

    def log_follower(
        self,
        task: str | None = None,
        *,
        run: int | None = None,
        step: str | None = None,
        project: str | None = None,
        since: When | None = None,
        levels: Levels = None,
        text: str | None = None,
        tail: int = 0,
    ) -> LogFollower:
        """Follow the log from now on, at your own pace. The first poll begins with the last `tail` lines."""
        checked_page(tail or None)
        with self.ctx.read() as tx:
            wanted = self._log_filter(tx, task, run, step, project, levels, text, since, None)
            return LogFollower(self.ctx.store, tx, wanted, tail)

    def follow_logs(
        self,
        task: str | None = None,
        *,
        run: int | None = None,
        step: str | None = None,
        project: str | None = None,
        since: When | None = None,
        levels: Levels = None,
        text: str | None = None,
        tail: int = 0,
    ) -> Generator[LogView, None, None]:
        """Yield the last `tail` lines and then each new one, oldest first. With `run` it ends when that run has."""
        follower = self.log_follower(
            task, run=run, step=step, project=project, since=since, levels=levels, text=text, tail=tail
        )
        return _lines(follower)

    def _log_filter(
        self,
        tx: Tx,
        task: str | None,
        run: int | None,
        step: str | None,
        project: str | None,
        levels: Levels,
        text: str | None,
        since: When | None,
        until: When | None,
    ) -> LogFilter:
        task = storable(task, "The task's name") if task else None
        if run is not None:
            if task not in (None, owner := self.ctx.run(tx, run).task):
                raise NotFound(f"Run {run} belongs to {owner}, not to {task}. Name the run alone.")
        elif task:
            self.ctx.project_of_history(tx, task)
        chosen = [one_of(word, (*LEVELS, "all"), "log level") for word in split_words(levels) if word]
        return LogFilter(
            task,
            run,
            visible=self.ctx.visibility(project),
            step=storable(step, "The step's name") if step else None,
            since=None if since is None else instant(since, tx.now),
            until=None if until is None else instant(until, tx.now, end_of_day=True),
            levels=LEVELS if "all" in chosen else chosen or USUAL_LEVELS,
            text=storable(text or "", "The text").lower(),
        )


def _lines(follower: LogFollower) -> Generator[LogView, None, None]:
    while True:
        with suppress(StoreUnavailable):  # what was written meanwhile comes with the first poll that works
            yield from follower.poll()
        if follower.ended:
            return
        time.sleep(_POLL_SECONDS)
