"""Imports a crontab as paused tasks that do what cron did."""

import re
from typing import Any
from urllib.parse import quote

from duly.errors import BadValue, Problem
from duly.formats import limits
from duly.formats.crontab_names import UniqueNames, main_program
from duly.formats.document import Unreadable, collector_paused, decode
from duly.formats.sections import SectionReader
from duly.formats.task_files import unreadable_bundle
from duly.model.bundle import Bundle, Source
from duly.model.secrets import REFERENCE
from duly.timing.text import shown
from duly.timing.zones import zone

_VARIABLE = re.compile(r"""("[^"=]++"|'[^'=]++'|[^\s=]++)\s*+=(.*)""")
_JOB = re.compile(r"(@\S*+|[0-9*~]\S*+(?:\s++\S++){4})\s++(\S.*)")
_USER = re.compile(r"([^\W\d][\w.@-]*+\$?)(?::\S++)?\s++(\S.*)")
_ADDRESS = re.compile(r"[\w.+=%-]+(?:@[\w.-]+)?")
# A job that is switched off, or the legend that ends the stock header. What stands above it describes no later job.
_NOT_A_DESCRIPTION = re.compile(
    r"(?:[0-9*][0-9*,/-]*+\s++){3}\S++\s++\S|@[a-z]++\s|m(?:in(?:ute)?)?\s++h(?:our)?\s"
    r"|DO NOT EDIT|\(.* installed on |\(Cron version",
    re.IGNORECASE,
)
_ONLY_FOR_CRON = ("MAILTO", "MAILFROM", "CRON_TZ", "RANDOM_DELAY")
_NO_COUNTERPART = ("CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING", "START_HOURS_RANGE", "CRON_WITHIN")


def read_crontab(data: bytes, *, label: str, system: bool) -> Bundle:
    """Read a crontab into a bundle, errors included. `system` is for /etc/crontab, whose lines name a user."""
    reader = _Reader(label, system)
    source = Source("import", label, line_of=lambda path: reader.lines.get(path[:2]))
    with collector_paused():
        try:
            reader.read(decode(data))
            bundle = SectionReader(source, None, from_text=True).read(reader.sections if reader.lines else {})
        except Unreadable as error:
            return unreadable_bundle(source, error)
    bundle.problems = sorted(reader.problems + bundle.problems, key=lambda problem: problem.line or 0)
    bundle.warnings += reader.warnings
    return bundle


class _Reader:
    """Turns the lines of a crontab into the sections of a task file."""

    def __init__(self, label: str, system: bool) -> None:
        self.label, self.system = label, system
        self.sections: dict[str, dict[str, Any]] = {"channels": {}, "tasks": {}}
        self.lines: dict[tuple[str | int, ...], int] = {}
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.line = 0
        self.variables: dict[str, str] = {}
        self.variable_lines: dict[str, int] = {}
        self.channel_by_url: dict[str, str] = {}
        self.task_names, self.channel_names = UniqueNames(), UniqueNames()
        self.values = 0

    def read(self, text: str) -> None:
        if text.count("\n") + text.count("\r") > limits.MAX_VALUES:
            raise Unreadable(limits.TOO_MANY_VALUES)
        comments: list[str] = []
        for self.line, raw in enumerate(re.split(r"\r\n|[\r\n]", text), 1):
            line = raw.strip()
            if line.startswith("#"):
                comment = line.strip("# \t")
                if _NOT_A_DESCRIPTION.match(comment):
                    comments.clear()
                elif any(map(str.isalnum, comment)):
                    comments.append(comment)
                continue
            try:
                if variable := _VARIABLE.fullmatch(line):
                    self._set(variable[1].strip("\"'"), variable[2].strip())
                elif line:
                    self._job(line, " ".join(comments))
            except BadValue as error:
                self.problems.append(Problem(str(error), "", self.label, self.line))
            comments.clear()
            if len(self.lines) + len(self.problems) > limits.MAX_DEFINITIONS:
                raise Unreadable(limits.TOO_MANY_DEFINITIONS, self.line)

    def _warn(self, message: str, line: int | None = None) -> None:
        self.warnings.append(Problem(message, "", self.label, line or self.line))

    def _set(self, name: str, value: str) -> None:
        if value.startswith(('"', "'")):
            if len(value) < 2 or value[-1] != value[0]:
                raise BadValue(f"the value of {name} starts with a quote and does not end with one. Quote all of it")
            value = value[1:-1]
        elif re.search(r"\s#", value):
            self._warn(f"cron takes the '#' and what follows as part of {name}, and so does the task")
        if name in _NO_COUNTERPART:
            self._warn(f"{name} has no counterpart in Duly, and is left out")
            return
        if name == "CRON_TZ" and value:
            zone(value)
        elif name == "RANDOM_DELAY" and not re.fullmatch("[0-9]{0,4}", value):
            raise BadValue(f"RANDOM_DELAY is a number of minutes, not {shown(value)}")
        elif name in ("MAILTO", "MAILFROM"):
            _addresses(value)
        elif re.search(r"\$[{A-Za-z_]", value):
            self._warn(f"cron does not expand '$' in {name}, and neither does the task. Write the value out")
        self._check_references(value)
        self.variables[name], self.variable_lines[name] = value, self.line

    def _job(self, line: str, description: str) -> None:
        if line.startswith("-"):
            self._warn("the leading '-' keeps a job out of cron's log. Duly records every run")
        job = _JOB.fullmatch(line.removeprefix("-"))
        if job is None:
            raise BadValue(self._not_a_job(line))
        user, rest = self._user(job[2])
        if flags := re.match(r"(?:-[nqs]\s++)++(?=\S)", rest):
            self._warn(f"the option {shown(flags[0].strip())} of cron has no counterpart in Duly, and is left out")
            rest = rest[flags.end() :]
        command, stdin = _split_input(rest)
        if not command:
            raise BadValue("the command is empty: cron takes all after a '%' as its input")
        if stdin and re.search(r"\+[\"']?$", command):
            self._warn(
                "cron ends the command at the first '%', and so does the task. If it is meant for date, write \\%"
            )
        self._check_references(rest)
        env = {name: value for name, value in self.variables.items() if name not in _ONLY_FOR_CRON or name in command}
        self.values += sum(len(name) + len(value) + 16 for name, value in self.variables.items())
        if self.values > limits.MAX_BYTES:
            raise Unreadable(f"with its variables copied into each task, {limits.TOO_LARGE}", self.line)
        name = self.task_names.unique(main_program(command))
        self.lines["tasks", name] = self.line
        self.sections["tasks"][name] = {
            "description": description or None,
            "command": command,
            "stdin": stdin,
            "user": user,
            "env": env,
            "cwd": self.variables.get("HOME") or f"~{user or ''}",
            "timezone": self.variables.get("CRON_TZ") or None,
            "schedule": self._schedule(job[1]),
            "notify": self._notify(),
        }

    def _not_a_job(self, line: str) -> str:
        if line.startswith("export "):
            return "a crontab sets a variable as NAME=value. Remove the word 'export'"
        parts = "five time fields, a user and a command" if self.system else "five time fields and a command"
        return f"{shown(line)} is neither NAME=value nor a job, which has {parts}. Start a comment with '#'"

    def _user(self, rest: str) -> tuple[str | None, str]:
        if re.match(r"[*?][\s/]|[*?]$", rest):
            raise BadValue("a crontab has five time fields, and this line has more. Remove one")
        if not self.system:
            if re.match(r"root\s", rest):
                raise BadValue("the command starts with the user 'root'. Import this file with --format system-crontab")
            return None, rest
        found = _USER.fullmatch(rest)
        if found is None:
            raise BadValue("a user and a command must follow the time. A user's own crontab needs --format crontab")
        if rest[found.end(1)] == ":":
            self._warn(f"the group after the user is left out: the task runs with the groups of {found[1]}")
        return found[1], found[2]

    def _check_references(self, text: str) -> None:
        if found := REFERENCE.search(text):
            self._warn(
                f"Duly reads {shown(found[0])} as its own way to name a secret, and cron did not. Check the task"
            )

    def _schedule(self, when: str) -> dict[str, Any]:
        if when.lower() == "@reboot":
            return {"at_startup": True, "paused": True}
        # As in cron: a late start is not caught up, and a job does not wait for its last run.
        schedule = {"cron": " ".join(when.split()), "misfire": "skip", "overlap": "allow", "paused": True}
        if minutes := int(self.variables.get("RANDOM_DELAY") or 0):
            schedule["jitter"] = f"{minutes}m"
        return schedule

    def _notify(self) -> dict[str, list[str]] | None:
        if "MAILTO" not in self.variables:
            return None
        recipients = _addresses(self.variables["MAILTO"])
        if not recipients:
            return {"to": []}
        sender = (_addresses(self.variables.get("MAILFROM", "")) or ["duly@localhost"])[0]
        url = _mail_url(recipients, sender)
        if url not in self.channel_by_url:
            name = self.channel_by_url[url] = self.channel_names.unique(f"mail {recipients[0]}")
            line = self.lines["channels", name] = self.variable_lines["MAILTO"]
            self.sections["channels"][name] = {"mail": url}
            self._warn(f"cron mails any output; the channel {name!r} mails failures, by SMTP on localhost", line)
        return {"to": [self.channel_by_url[url]]}


def _addresses(text: str) -> list[str]:
    addresses = text.replace(",", " ").split()
    for address in addresses:
        if not _ADDRESS.fullmatch(address):
            raise BadValue(f"{shown(address)} is not a mail address. Write addresses or user names, parted by commas")
    return [address if "@" in address else f"{address}@localhost" for address in addresses]


def _mail_url(recipients: list[str], sender: str) -> str:
    # Apprise drops an address with no dot in its domain from a list that has others, but not from the path.
    remote = [address for address in recipients if "." in address.partition("@")[2]] or recipients
    path = "".join(f"/{quote(address)}" for address in sorted(set(recipients) - set(remote)))
    return f"mailto://localhost{path}?to={quote(','.join(remote), safe='@,')}&from={quote(sender, safe='@')}"


def _split_input(text: str) -> tuple[str, str | None]:
    """Split a job into its command and stdin at the first '%'. Later ones are line breaks; `\\%` is a '%'."""
    marked = re.sub(r"\\.|%", lambda found: {"%": "\n", "\\%": "%"}.get(found[0], found[0]), text)
    command, _, stdin = marked.partition("\n")
    return command.strip(), stdin.removesuffix("\n") + "\n" if stdin else None
