"""How a timetable's definition differs from its current period. The differences take effect at the turnaround."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from duly.model.secrets import escape_references
from duly.model.timetables.spec import TimetableSpec
from duly.service.views import View
from duly.store.tables.timetables import EntryRecord

_TIMING = {"period": "period", "turnaround": "turnaround", "timezone": "time zone"}
_ENTRY = {"task": "task", "at": "start time", "calendar": "calendar", "params": "parameters", "skip": "skip"}


class Difference(View):
    """One thing that the next period has otherwise."""

    entry: str | None
    """None for the timetable's own timing."""
    key: str | None
    """None for an entry that is added or removed."""
    now: str | None
    then: str | None

    def describe(self) -> str:
        if self.key is None:
            return f"{self.entry} is added, at {self.then}." if self.then else f"{self.entry} is removed."
        return f"{self.entry or 'The timetable'}: {self.key} {self.then} in place of {self.now}."


def differences(timing: TimetableSpec, rows: Sequence[EntryRecord], spec: TimetableSpec) -> list[Difference]:
    """Compare a period, given as its timing and its own entries, with the definition."""
    found = list(_compare(None, _TIMING, timing.model_dump(mode="json"), spec.model_dump(mode="json")))
    now, then = {row.name: _as_defined(row) for row in rows}, {entry.key: entry.to_data() for entry in spec.entries}
    for name in {**now, **then}:
        if name in now and name in then:
            found += _compare(name, _ENTRY, now[name], then[name])
        else:
            found.append(
                Difference(entry=name, key=None, now=now.get(name, {}).get("at"), then=then.get(name, {}).get("at"))
            )
    return found


def _as_defined(row: EntryRecord) -> Mapping[str, Any]:
    """Parameters that an operator gave are stored as typed, and a definition holds them escaped."""
    if not (row.verbatim and "params" in row.spec):
        return row.spec
    return {**row.spec, "params": escape_references(row.spec["params"])}


def _compare(
    entry: str | None, keys: Mapping[str, str], now: Mapping[str, Any], then: Mapping[str, Any]
) -> Iterator[Difference]:
    for key, words in keys.items():
        if now.get(key) != then.get(key):
            yield Difference(entry=entry, key=words, now=_shown(key, now.get(key)), then=_shown(key, then.get(key)))


def _shown(key: str, value: Any) -> str:
    if key == "skip":
        return "yes" if value else "no"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else str(value or "none")
