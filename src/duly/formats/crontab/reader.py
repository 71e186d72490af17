"""Imports crontabs as paused tasks that do what cron did."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from duly.errors import Problem
from duly.formats.crontab.lines import CrontabParser
from duly.formats.crontab.mail import DEFAULT_SENDER, Mail
from duly.formats.crontab.names import NamedJob, UniqueNames, name_jobs, slug
from duly.formats.crontab.placement import ANYWHERE, Placement
from duly.formats.document import Unreadable, decode
from duly.formats.sections import SectionReader
from duly.formats.task_files import unreadable_bundle
from duly.model.bundle import Bundle, KeyPath, Source
from duly.text import command_line

_NO_ALERTS = "MAILTO is empty, so the tasks below send no alert when they fail. To get alerts, remove their 'notify'"


class Crontab(NamedTuple):
    """The contents of a crontab. `system` is for /etc/crontab, whose lines name a user."""

    data: bytes
    label: str
    system: bool


@dataclass(frozen=True)
class Existing:
    """The definitions beside which crontabs are imported. The names that an import invents keep clear of theirs."""

    task_names: Collection[str] = ()
    tasks: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The definitions of those that the importer may see, with a `timezone` only if it was written."""
    channels: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


def read_crontab(data: bytes, *, label: str, system: bool) -> Bundle:
    """Read one crontab into a bundle, errors included."""
    return read_crontabs([Crontab(data, label, system)], Existing())[0]


def read_crontabs(
    crontabs: Sequence[Crontab], existing: Existing, placement: Placement = ANYWHERE, *, overwrite: bool = False
) -> list[Bundle]:
    """Read crontabs into a bundle for each. With `overwrite`, a changed job takes the name of its stored task."""
    bundles, parsed = [], []
    for crontab in crontabs:
        parser = CrontabParser(crontab.label, crontab.system)
        try:
            parser.parse(decode(crontab.data))
            for job in parser.jobs:
                job.task.update(placement.keys)
            parsed.append((parser, [NamedJob(job.task, crontab.label, placement.prefix) for job in parser.jobs]))
        except Unreadable as error:
            bundles.append(unreadable_bundle(Source("import", crontab.label), error))
    channels = _ChannelNames(existing.channels, in_full=placement != ANYWHERE)
    for job in (job for parser, _ in parsed for job in parser.jobs):
        if job.mail is not None:
            job.task["notify"] = {"to": [channels.of(job.mail)] if job.mail.recipients else []}
    name_jobs(
        [job for _, jobs in parsed for job in jobs], existing.tasks, existing.task_names, placement, overwrite=overwrite
    )
    return bundles + [_bundle(parser, jobs) for parser, jobs in parsed]


class _ChannelNames:
    """Gives one name to each mail URL. Names `in_full` also differ between crontabs that are converted one by one."""

    def __init__(self, stored: Mapping[str, Mapping[str, Any]], *, in_full: bool) -> None:
        self._in_full = in_full
        self._names = UniqueNames(stored)
        self._by_url = {body.get("mail"): name for name, body in stored.items() if name.startswith("mail-")}

    def of(self, mail: Mail) -> str:
        if (url := mail.url) not in self._by_url:
            first = slug(f"mail {mail.recipients[0]}")
            longer = f"{first}-{slug(' '.join(mail.recipients[1:]) or f'from {mail.sender}')}"
            is_plain = mail == Mail(mail.recipients[:1], DEFAULT_SENDER)
            is_ambiguous = first in self._names.taken or (self._in_full and not is_plain)
            self._by_url[url] = self._names.unique(longer if is_ambiguous else first)
        return self._by_url[url]


def _bundle(parser: CrontabParser, named: Sequence[NamedJob]) -> Bundle:
    tasks: dict[str, Any] = {}
    channels: dict[str, Any] = {}
    lines: dict[KeyPath, int | None] = {}
    warnings = parser.warnings
    for job, each in zip(parser.jobs, named, strict=True):
        tasks[each.name], lines["tasks", each.name] = job.task, job.line
        if each.resembles:
            message = (
                f"this job is added as {each.name!r}, beside {each.resembles!r}, which runs the same program. "
                f"If it replaces that one, run: {command_line('delete', each.resembles)}"
            )
            warnings.append(Problem(message, "", parser.label, job.line))
        if job.mail and job.mail.recipients and (name := job.task["notify"]["to"][0]) not in channels:
            channels[name], lines["channels", name] = {"mail": job.mail.url}, job.mail_line
            message = f"cron mails any output; the channel {name!r} mails failures, by SMTP on localhost"
            warnings.append(Problem(message, "", parser.label, job.mail_line))
    for line in sorted(
        {job.mail_line for job in parser.jobs if job.mail_line and job.mail and not job.mail.recipients}
    ):
        warnings.append(Problem(_NO_ALERTS, "", parser.label, line))
    source = Source("import", parser.label, line_of=lambda path: lines.get(path[:2]))
    try:
        bundle = SectionReader(source, None, from_text=True).read(
            {"channels": channels, "tasks": tasks} if tasks else {}
        )
    except Unreadable as error:
        return unreadable_bundle(source, error)
    bundle.problems = sorted(parser.problems + bundle.problems, key=lambda problem: problem.line or 0)
    bundle.warnings += sorted(warnings, key=lambda problem: problem.line or 0)
    return bundle
