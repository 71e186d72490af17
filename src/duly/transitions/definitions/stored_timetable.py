"""A timetable's stored definition, parsed in parts: all of its entries at once would hold up the loops."""

import logging
from collections.abc import Collection
from functools import cached_property
from typing import Any

from duly.model.timetables.spec import EntrySpec, TimetableSpec
from duly.store.tables.base import to_json

log = logging.getLogger(__name__)


class StoredTimetable:
    """Parses only what is asked for."""

    def __init__(self, name: str, body: dict[str, Any]) -> None:
        self._name, self._body = name, body
        self._parsed: dict[int, EntrySpec] = {}

    def is_same(self, other: "StoredTimetable | None") -> bool:
        return other is not None and to_json(self._body) == to_json(other._body)  # as values, 1 would equal true

    @cached_property
    def whole(self) -> TimetableSpec | None:
        """The definition, or None if it cannot be read."""
        try:
            return TimetableSpec.model_validate(self._body)
        except ValueError:  # only the tasks that use it may suffer
            log.exception("The timetable %r can no longer be read", self._name)
            return None

    @cached_property
    def timing(self) -> TimetableSpec:
        """The definition without its entries. Raises ValueError if it cannot be read."""
        return TimetableSpec.model_validate({**self._body, "entries": ()})

    @property
    def size(self) -> int:
        return len(self._body.get("entries", ()))

    def entries(self, start: int, count: int) -> list[EntrySpec]:
        """Raises ValueError if one cannot be read."""
        return list(map(self._entry, range(self.size)[start : start + count]))

    def with_expectations(self, or_of_tasks: Collection[str] = ()) -> TimetableSpec | None:
        """Return the definition with only the entries that have `expect`, or are of these tasks. None if unreadable."""
        try:
            listed = enumerate(self._body.get("entries", ()))
            kept = [place for place, entry in listed if "expect" in entry or entry["task"] in or_of_tasks]
            return self.timing.model_copy(update={"entries": tuple(map(self._entry, kept))})
        except (ValueError, LookupError, TypeError):  # the scheduler reports it
            return None

    def _entry(self, place: int) -> EntrySpec:
        if place not in self._parsed:
            self._parsed[place] = EntrySpec.model_validate(self._body["entries"][place])
        return self._parsed[place]
