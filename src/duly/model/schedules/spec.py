"""A schedule, with its description, its warnings and its timeline."""

import re
from datetime import UTC, datetime, timedelta

from duly.model.schedules.calendar import CalendarSpec
from duly.model.schedules.fields import read_between
from duly.model.schedules.keys import ScheduleKeys
from duly.model.schedules.kinds import KINDS
from duly.model.schedules.timeline import build_timeline
from duly.timing.describe import cron_warnings
from duly.timing.durations import format_duration, measure, parse_duration
from duly.timing.relative_times import format_time_of_day, is_relative, local_reading, parse_moment
from duly.timing.text import listed
from duly.timing.timeline import Timeline
from duly.timing.zones import zone

_ANY_NOW = datetime(2030, 1, 1, tzinfo=UTC)


class ScheduleSpec(ScheduleKeys):
    """When a task is due. The short form is text: a cron expression, `@daily`, `@reboot` or `every 10s`."""

    def timeline(
        self, *, saved_at: datetime, calendar: CalendarSpec | None = None, seed: str = "", open_start: bool = False
    ) -> Timeline:
        """Compute the times. `saved_at` stands in for a missing `start`; with `open_start` they reach back before."""
        return build_timeline(self, saved_at, calendar, seed, open_start)

    def describe(self) -> str:
        """Put the schedule into plain words, without its zone."""
        kind = self.kind
        words = KINDS[kind].describe(getattr(self, kind))
        if self.pattern:
            words += self._describe_times()
        elif self.once:
            words += f" at {self.start}" if self.start and self.start.lower() not in ("*", "now") else ", when saved"
        if self.calendar and self.if_closed == "skip":
            words += f", when {self.calendar} is open"
        elif self.calendar:
            words += f", or on the {self.if_closed} open day when {self.calendar} is closed"
        return f"{words}, until {self.end}" if self.end else words

    def resolved(self, saved_at: datetime) -> "ScheduleSpec":
        """Return a copy in which a relative `start` or `end`, such as `*+8s`, is the time that it meant on saving."""
        local = zone(self.timezone or "UTC")
        fixed = {}
        for key, text in (("start", self.start), ("end", self.end)):
            if text and is_relative(text) and (key == "end" or text.lower() not in ("*", "now")):
                at = parse_moment(text, now=saved_at, zone=local, end_of_day=key == "end").astimezone(local)
                # Only an offset names the second of two equal times, on the night that clocks go back.
                fixed[key] = (at if at.fold else at.replace(tzinfo=None)).isoformat(" ", "seconds")
        return self.model_copy(update=fixed) if fixed else self

    @property
    def cycle(self) -> tuple[str, object] | None:
        """The kind and length of a cycle that counts from the start, such as every 2 weeks; or None."""
        if self.every:
            return "every", measure(self.every)
        counted = self.daily or self.weekly
        return (self.kind, counted.every) if counted and counted.every > 1 else None

    def _describe_times(self) -> str:
        if self.repeat:
            hours = f" from {self.between.replace('-', ' to ')}" if self.between else ""
            hours += " the next day" if self.crosses_midnight else ""
            return f", every {format_duration(self.repeat, days=False)}{hours}"
        if self.at:
            return f" at {listed([format_time_of_day(clock) for clock in self.at])}"
        if self.start and (":" in self.start or not is_relative(self.start)):
            reading = local_reading(self.start, now=_ANY_NOW, zone=zone(self.timezone or "UTC"))
            return f" at {format_time_of_day(reading.time().replace(microsecond=0))}"
        return " at the time of day of its start"

    def warnings(self) -> list[str]:
        """Return what may not be as the writer meant, each with its fix."""
        found = list(cron_warnings(self.cron)) if self.cron else self.pattern.warnings() if self.pattern else []
        if self.between and self.repeat:
            first, last = (datetime.combine(_ANY_NOW, end) for end in read_between(self.between))
            if (last - first) % timedelta(days=1) < self.repeat:
                only = format_time_of_day(first.time())
                found.append(f"'repeat' is longer than {self.between}, so it runs only at {only}.")
        gap = parse_duration(self.every) if self.every else self.repeat
        if self.jitter and gap and self.jitter > gap:
            found.append(f"'jitter' is longer than the {format_duration(gap)} between runs, and is cut to fit.")
        if self.file and (braces := re.search(r"(?<!\$)\{[^{}]*,[^{}]*\}", self.file.glob)):
            found.append(f"{braces[0]} in a glob matches only that very text. Use wildcards, or a task for each.")
        if (self.file or self.webhook) and self.overlap_policy in ("skip", "replace"):
            which = "come during a run" if self.overlap_policy == "skip" else "have their run replaced"
            what = "files" if self.file else "deliveries"
            found.append(f"{what} that {which} are not processed until you retry them. Use overlap: queue.")
        if self.webhook and self.webhook.is_literal:
            found.append("the secret is stored as it is written. Write ${env:NAME} or ${file:PATH} instead.")
        return found
