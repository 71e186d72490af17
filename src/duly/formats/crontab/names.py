"""Names the jobs of crontabs: after what they run, and then after what distinguishes them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

from duly.errors import BadValue
from duly.formats.crontab.commands import SECRET_NAME, Invocation, folder_words, invocation, ordinary_words
from duly.formats.crontab.placement import Placement, place_of
from duly.timing.describe import cron_words

_MAX_WORDS_LENGTH = 60
_MAX_LENGTH = 120
_MAX_DETAILS = 30


class UniqueNames:
    """Hands out each name once, numbering any repeats."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.taken = set(taken)
        self._uses: Counter[str] = Counter()

    def unique(self, base: str) -> str:
        name = base
        while name in self.taken:
            self._uses[base] += 1
            name = f"{base}-{self._uses[base] + 1}"
        self.taken.add(name)
        return name


def slug(words: str) -> str:
    return re.sub(r"[^\w.]+", "-", words.lower())[:_MAX_WORDS_LENGTH].strip("-._")


@dataclass
class NamedJob:
    """A job from a crontab, or a stored task whose command is text."""

    task: Mapping[str, Any]
    label: str = ""
    prefix: str = ""
    name: str = ""
    resembles: str | None = None
    """The stored task of which this job may be a new version."""

    @cached_property
    def invocation(self) -> Invocation:
        return invocation(self.task["command"])

    @cached_property
    def title(self) -> str:
        return self.prefix + (slug(self.invocation.title) or "job")

    @property
    def schedule(self) -> str:
        schedule = self.task.get("schedule") or {}
        return str(schedule.get("cron") or ("@reboot" if schedule.get("at_startup") else ""))


def _same_job(job: NamedJob) -> Hashable:
    task = job.task
    settings = frozenset(task.get("env", {}).items()), tuple(task.get("notify", {}).get("to", ()))
    return _same_command(job), job.schedule, task.get("timezone"), task.get("stdin"), settings


def _same_command(job: NamedJob) -> Hashable:
    return job.task["command"], job.task.get("user"), job.task.get("cwd")


def _same_program(job: NamedJob) -> Hashable:
    return job.name or job.title, job.invocation.folder, job.invocation.program, job.task.get("user")


def name_jobs(
    jobs: Sequence[NamedJob],
    stored: Mapping[str, Mapping[str, Any]],
    taken: Collection[str],
    placement: Placement,
    *,
    overwrite: bool,
) -> None:
    """Set each job's name. One that is stored already keeps its name, and with `overwrite` so does one that changed."""
    known = {name: NamedJob(task, name=name) for name, task in stored.items() if isinstance(task.get("command"), str)}
    unmatched = {name: job for name, job in sorted(known.items()) if placement.covers(name, job.task)}
    for key in (_same_job, _same_command, _same_program) if known else ():
        candidates = defaultdict(list)
        for other in reversed(unmatched.values()):
            candidates[key(other)].append(other.name)
        for job in jobs:
            if not (job.name or job.resembles) and (found := candidates.get(key(job))):
                del unmatched[name := found.pop()]
                job.name, job.resembles = (name, None) if overwrite or key is _same_job else ("", name)
    under_other_prefix = {
        (_same_job(job), place_of(job.task)): name
        for name, job in known.items()
        if not name.startswith(placement.prefix)
    }
    for job in jobs:
        if not job.name:
            job.resembles = under_other_prefix.get((_same_job(job), place_of(job.task)), job.resembles)
    names = UniqueNames([*taken, *stored])
    groups = _grouped((job for job in jobs if not job.name), lambda job: job.title)
    for title, group in sorted(groups.items(), key=lambda item: len(item[1])):
        _disambiguate(title, group, _DETAILS, known, names)


def _disambiguate(
    name: str,
    group: list[NamedJob],
    details: Sequence[Callable[[NamedJob], list[str]]],
    known: Mapping[str, NamedJob],
    names: UniqueNames,
) -> None:
    """Name jobs that all would be `name`, by adding to each the first word that not all of them have."""
    if (len(group) == 1 and name not in names.taken) or not details or len(name) > _MAX_LENGTH:
        for job in group:
            job.name = names.unique(name)
        return
    rivals = [*group, known[name]] if name in known else group
    words = {id(job): [slug(word) for word in details[0](job)[:_MAX_DETAILS]] for job in rivals}
    shared = set.intersection(*map(set, words.values())) if len(rivals) > 1 else set()

    def own_word(job: NamedJob) -> str:
        return next(
            (word for word in words[id(job)] if word and word not in shared and f"-{word}-" not in f"-{name}-"), ""
        )

    for word, part in _grouped(group, own_word).items():
        _disambiguate(f"{name}-{word}" if word else name, part, details if word else details[1:], known, names)


def _grouped(jobs: Iterable[NamedJob], key: Callable[[NamedJob], str]) -> dict[str, list[NamedJob]]:
    groups = defaultdict(list)
    for job in jobs:
        groups[key(job)].append(job)
    return groups


def _host_words(job: NamedJob) -> list[str]:
    return [job.task.get("host") or ""]


def _project_words(job: NamedJob) -> list[str]:
    return [job.task.get("project") or ""]


def _command_words(job: NamedJob) -> list[str]:
    return job.invocation.folders + job.invocation.argument_words


def _account_words(job: NamedJob) -> list[str]:
    return [job.task.get("user") or "", *folder_words((job.task.get("cwd") or "").partition("~")[0])]


def _variable_words(job: NamedJob) -> list[str]:
    own = (item for item in job.task.get("env", {}).items() if item[0] not in ("PATH", "SHELL", "HOME"))
    return [word for name, value in own if not SECRET_NAME.search(name) for word in ordinary_words(value)[:3]]


def _file_words(job: NamedJob) -> list[str]:
    path = PurePath(job.label)
    return [word for word in (path.stem, path.parent.name) if word not in ("stdin", "upload")]


def _time_words(job: NamedJob) -> list[str]:
    if not job.schedule.startswith("@"):
        with suppress(BadValue):
            return [cron_words(job.schedule).replace(":", "")]
    return [job.schedule]


_DETAILS = (_host_words, _command_words, _account_words, _variable_words, _time_words, _project_words, _file_words)
