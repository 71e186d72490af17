"""Computes the occurrences of one saved schedule, with its calendar and its jitter applied."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple
from zoneinfo import ZoneInfo

from duly.timing.business_days import Moved, OpenDays
from duly.timing.days import YEARS_TO_SEARCH
from duly.timing.dst import day_start, local_day
from duly.timing.instants import Micros
from duly.timing.rules import MAX_INSTANT, Recurrence

_MAX_LISTED = 8
"""Up to this many slots, listing them is cheaper than counting them."""


class Slot(NamedTuple):
    """One occurrence of a schedule."""

    at: Micros
    """After calendar moves and before jitter: the occurrence's identity, and the cursor."""
    nominal: Micros
    """Before calendar moves."""
    due: Micros
    """After jitter. Always before the next slot's `at`, and never after the schedule's end."""
    closed: bool = False
    """It falls on a closed day, and is to be recorded as skipped."""


@dataclass(slots=True)
class Backlog:
    """Overdue slots: the latest open ones in full, and the others as counts with their first and last `at`."""

    latest: list[Slot] = field(default_factory=list)
    earlier: int = 0
    earlier_first: Micros | None = None
    earlier_last: Micros | None = None
    closed: int = 0
    closed_first: Micros | None = None
    closed_last: Micros | None = None
    last: Micros | None = None


@dataclass(frozen=True, slots=True)
class Timeline:
    """Finds a schedule's next and overdue occurrences."""

    rule: Recurrence
    zone: ZoneInfo
    start: Micros
    end: Micros | None = None
    open_days: OpenDays | None = None
    """Given when occurrences may fall on closed days, where they are skipped."""
    jitter: int = 0
    seed: str = ""

    def next_slot(self, after: Micros) -> Slot | None:
        """Return the first slot, open or closed, whose `at` is later than `after`."""
        since = max(after + 1, self.start)
        if since >= self._stop:
            return None
        if isinstance(self.rule, Moved):
            at, nominal = self.rule.first_with_origin(since) or (None, None)
        else:
            at = nominal = self.rule.first(since)
        if at is None or nominal is None or at >= self._stop:
            return None
        return Slot(at, nominal, at + self.delay(at), self.is_closed(at))

    def open_slots(self, after: Micros) -> Iterator[Slot]:
        """Yield the occurrences later than `after` that the calendar lets run."""
        while slot := self.next_open(after):
            yield slot
            after = slot.at

    def next_open(self, after: Micros) -> Slot | None:
        """Return the first slot later than `after` that the calendar does not skip."""
        slot = self.next_slot(after)
        if slot is None or not slot.closed or self.open_days is None:
            return slot
        give_up = max([local_day(slot.at, self.zone), *self.open_days.opened[-1:]]) + YEARS_TO_SEARCH * 366
        while slot is not None and slot.closed:
            day = self.open_days.first(local_day(slot.at, self.zone))
            slot = None if day is None or day > give_up else self.next_slot(day_start(day, self.zone) - 1)
        return slot

    def is_closed(self, at: Micros) -> bool:
        """Return whether the calendar skips an occurrence at this instant. Events use it too."""
        return self.open_days is not None and not self.open_days.is_open(local_day(at, self.zone))

    def delay(self, at: Micros) -> int:
        """Return an occurrence's jitter: for one seed, always the same share of the time available."""
        if not self.jitter:
            return 0
        following = self.rule.first(at + 1)
        available = (self._stop if following is None else min(following, self._stop)) - at - 1
        share = int.from_bytes(blake2b(self.seed.encode(errors="replace"), digest_size=4).digest())
        return max(0, min(self.jitter, available)) * share >> 32

    def backlog(self, after: Micros, until: Micros, keep: int) -> Backlog:
        """Find the overdue slots, with `after < at` and `due <= until`, and list the last `keep` open ones."""
        few: list[Slot] = []
        slot = self.next_slot(after)
        while slot is not None and slot.due <= until:
            if len(few) == _MAX_LISTED:
                return self._counted_backlog(few[0].at, until, keep)
            few.append(slot)
            slot = self.next_slot(slot.at)
        opened = [slot for slot in few if not slot.closed]
        earlier = [slot.at for slot in opened[: max(0, len(opened) - keep)]]
        closed = [slot.at for slot in few if slot.closed]
        return Backlog(opened[len(earlier) :], *_summary(earlier), *_summary(closed), few[-1].at if few else None)

    @property
    def _stop(self) -> Micros:
        return MAX_INSTANT if self.end is None else self.end + 1

    def _counted_backlog(self, begin: Micros, until: Micros, keep: int) -> Backlog:
        end = min(until + 1, self._stop)
        if self.jitter:  # due times keep their order, so only the very last slot can still be waiting
            last = self._latest(begin, end, self.rule.count(begin, end), 1)[0]
            end = last.at if last.due > until else end
        counted = [(span, self.rule.count(span.start, span.stop)) for span in self._spans(begin, end)]
        opened = [(span, count) for span, count in counted if count and not self.is_closed(span.start)]
        closed = [(span, count) for span, count in counted if count and self.is_closed(span.start)]

        backlog = Backlog(earlier=max(0, sum(count for _, count in opened) - keep))
        tail = self._tail(opened, keep + 1)
        backlog.latest = tail[1:] if backlog.earlier else tail
        if backlog.earlier:
            backlog.earlier_first, backlog.earlier_last = self.rule.first(opened[0][0].start), tail[0].at
        if closed:
            backlog.closed = sum(count for _, count in closed)
            backlog.closed_first, backlog.closed_last = self.rule.first(closed[0][0].start), self._tail(closed, 1)[0].at
        backlog.last = max(at for at in (tail[-1].at if tail else None, backlog.closed_last) if at is not None)
        return backlog

    def _spans(self, begin: Micros, end: Micros) -> Iterator[range]:
        """Split a range wherever business days change to closed days or back."""
        if self.open_days is not None:
            is_open = self.open_days.is_open
            for day in range(local_day(begin, self.zone) + 1, local_day(end - 1, self.zone) + 1):
                if is_open(day) != is_open(day - 1):
                    yield range(begin, begin := day_start(day, self.zone))
        yield range(begin, end)

    def _tail(self, spans: list[tuple[range, int]], wanted: int) -> list[Slot]:
        found: list[Slot] = []
        for span, count in reversed(spans):
            found[:0] = self._latest(span.start, span.stop, count, wanted - len(found))
            if len(found) == wanted:
                break
        return found

    def _latest(self, begin: Micros, end: Micros, count: int, wanted: int) -> list[Slot]:
        """Return the last `wanted` of the `count` slots in a range, narrowing it by counting first."""
        too_late = end
        guess = end - (end - begin) * (wanted + 2) // count  # right at once if they are evenly spaced
        while count > wanted + _MAX_LISTED:
            within = self.rule.count(guess, end)
            if within >= wanted:
                begin, count = guess, within
            else:
                too_late = guess
            guess = max((begin + too_late) // 2, end - 2 * (end - guess))
        slots: list[Slot] = []
        while len(slots) < count and (slot := self.next_slot(slots[-1].at if slots else begin - 1)):
            slots.append(slot)
        return slots[-wanted:]


def _summary(instants: list[Micros]) -> tuple[int, Micros | None, Micros | None]:
    return (len(instants), instants[0], instants[-1]) if instants else (0, None, None)
