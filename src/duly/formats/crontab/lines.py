"""Parses a crontab's lines into jobs. Each line that Debian's cron and cronie read differently gets a warning."""

import getpass
import re
from collections import ChainMap
from collections.abc import Mapping
from typing import Any, NamedTuple

from duly.errors import BadValue, Problem
from duly.formats import limits
from duly.formats.crontab.mail import DEFAULT_SENDER, Mail, addresses
from duly.formats.crontab.times import DEBIAN_REFUSES, read_times
from duly.formats.document import Unreadable
from duly.model.secrets import REFERENCE
from duly.timing.text import shown
from duly.timing.zones import zone

_VARIABLE = re.compile(r"""("[^"=]++"|'[^'=]++'|[^\s=]++)\s*+=(.*)""")
_JOB = re.compile(r"(@\S*+|[0-9*~]\S*+(?:\s++\S++){4})\s++(\S.*)")
_USER = re.compile(r"([^\W\d][\w.@-]*+\$?)(?::\S++)?\s++(\S.*)")
# A job that is switched off, or the legend that ends the stock header. What is above it describes no later job.
_NOT_A_DESCRIPTION = re.compile(
    r"(?:[0-9*~][0-9*~,/-]*+\s++){3}\S++\s++\S|@[a-z]++\s|m(?:in(?:ute)?)?\s++h(?:our)?\s"
    r"|DO NOT EDIT|\(.* installed on |\(Cron version",
    re.IGNORECASE,
)
_COMMAND = re.compile(r"((?:[^\\%]++|\\.?)*+)%?(.*)")
_ONLY_FOR_CRON = ("MAILTO", "MAILFROM", "CRON_TZ", "RANDOM_DELAY")
_NO_COUNTERPART = ("CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING", "START_HOURS_RANGE", "CRON_WITHIN")
_DIFFERENCES = {
    "CRON_TZ": "Debian's cron ignores CRON_TZ, and uses the machine's zone. The tasks below follow it, as in cronie",
    "RANDOM_DELAY": "Debian's cron ignores RANDOM_DELAY. The tasks below are delayed by it, as in cronie",
    "USER": "cronie does not let a crontab set USER. The tasks below get it, as in Debian's cron",
}
_LONGEST_DEBIAN_COMMAND = 998


class Job(NamedTuple):
    """One job of a crontab, as the keys of a task that has no name yet."""

    line: int
    task: dict[str, Any]
    mail: Mail | None
    mail_line: int | None


class CrontabParser:
    """Collects the jobs, errors and warnings of one crontab. `system` is for one whose lines name a user."""

    def __init__(self, label: str, system: bool) -> None:
        self.label, self.system = label, system
        self.jobs: list[Job] = []
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self._line = 0
        self._variables: dict[str, str] = {}
        self._mail_line: int | None = None
        self._owner = _current_user()
        self._file_size = self._copied_values = self._copied_characters = 0

    def parse(self, text: str) -> None:
        """Parse all lines. Raises Unreadable where a limit is passed."""
        if text.count("\n") + text.count("\r") > limits.MAX_VALUES:
            raise Unreadable(limits.TOO_MANY_VALUES)
        self._file_size = len(text)
        comments: list[str] = []
        for self._line, raw in enumerate(re.split(r"\r\n|[\r\n]", text), 1):
            line = _stripped(raw)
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
                self.problems.append(Problem(str(error), "", self.label, self._line))
            comments.clear()
            if len(self.jobs) + len(self.problems) > limits.MAX_DEFINITIONS:
                raise Unreadable(limits.TOO_MANY_DEFINITIONS, self._line)

    def _warn(self, message: str) -> None:
        self.warnings.append(Problem(message, "", self.label, self._line))

    def _set(self, name: str, written: str) -> None:
        value = self._unquoted(name, written)
        if name in _NO_COUNTERPART:
            self._warn(f"{name} has no counterpart in Duly, and is left out")
            return
        if name == "LOGNAME":
            self._warn("cron does not let a crontab set LOGNAME, so it is left out")
            return
        if name == "CRON_TZ" and value:
            zone(value)
        elif name == "RANDOM_DELAY" and not re.fullmatch("[0-9]{0,4}", value):
            raise BadValue(f"RANDOM_DELAY is a number of minutes, not {shown(value)}")
        elif name in ("MAILTO", "MAILFROM"):
            value = self._mail_setting(name, value)
        elif name == "HOME" and not value.startswith("/"):
            self._warn(f"cron does not expand HOME, and cannot enter {shown(value)}. The tasks below start in /")
        elif re.search(r"\$[{A-Za-z_]", value):
            self._warn(f"cron does not expand '$' in {name}, and neither does the task. Write the value out")
        if value and name in _DIFFERENCES:
            self._warn(_DIFFERENCES[name])
        self._check_references(value)
        self._variables[name] = value

    def _unquoted(self, name: str, written: str) -> str:
        if not written:
            self._warn(f"{DEBIAN_REFUSES} nothing after a '='. The tasks read it as {name}=\"\", as in cronie")
        if not written.startswith(('"', "'")):
            if re.search(r"\s#", written):
                self._warn(f"cron takes the '#' and what follows as part of {name}, and so does the task")
            return written
        quote, value = written[0], written[1:-1]
        if len(written) < 2 or written[-1] != quote:
            raise BadValue(f"the value of {name} starts with a quote and does not end with one. Quote all of it")
        if quote in value:
            self._warn(f"{DEBIAN_REFUSES} a {quote} between two others. The tasks keep it in {name}")
        elif value != value.rstrip():
            self._warn(f"Debian's cron drops the spaces that end {name}. The tasks keep them, as in cronie")
        elif len(value) > 1 and value[0] == value[-1] in "\"'":
            self._warn(f"Debian's cron drops the inner quotes of {name} too. The tasks keep them, as in cronie")
        return value

    def _mail_setting(self, name: str, value: str) -> str:
        """Check MAILTO or MAILFROM, and return the value to keep."""
        try:
            addresses(value, self._for_addresses(None))
        except BadValue as error:
            if name == "MAILTO":
                raise
            self._warn(f"mail is sent from {DEFAULT_SENDER}, since {error}")  # cron too falls back on a sender
            return ""
        if name == "MAILTO":
            self._mail_line = self._line
        if "$" in value:
            who = "the user of each line" if self.system else f"{self._owner}, who imports this file"
            user = f", where the user is {who}" if re.search(r"\$\{?(?:USER|LOGNAME)\b", value) else ""
            self._warn(f"Debian's cron does not expand '$' in {name}. The import does, as cronie does{user}")
        return value

    def _for_addresses(self, user: str | None) -> Mapping[str, str]:
        return ChainMap(dict.fromkeys(("USER", "LOGNAME"), user or self._owner), self._variables)

    def _job(self, line: str, description: str) -> None:
        if line.startswith("-"):
            self._warn(f"the leading '-' keeps a job out of cron's log in cronie, and {DEBIAN_REFUSES} one")
        job = _JOB.fullmatch(line.removeprefix("-"))
        if job is None:
            raise BadValue(self._not_a_job(line))
        user, rest = self._user(job[2])
        command, stdin = self._command(rest)
        self._count_copied_variables()
        home = self._variables.get("HOME")
        task = {
            "description": description or None,
            "command": command,
            "stdin": stdin,
            "user": user,
            "env": {
                name: value for name, value in self._variables.items() if name not in _ONLY_FOR_CRON or name in command
            },
            "cwd": f"~{user or ''}" if home is None else home if home.startswith("/") else "/",
            "timezone": self._variables.get("CRON_TZ") or None,
            "schedule": self._schedule(read_times(job[1], f"{user} {command}", self._warn)),
        }
        self.jobs.append(Job(self._line, task, self._mail(user), self._mail_line))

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

    def _command(self, text: str) -> tuple[str, str | None]:
        """Split a job into its command and stdin at the first '%'. Later ones are line breaks; `\\%` is a '%'."""
        if len(text.encode()) > _LONGEST_DEBIAN_COMMAND:
            self._warn(f"{DEBIAN_REFUSES} a command of over {_LONGEST_DEBIAN_COMMAND} bytes. The task runs all of it")
        if flags := re.match(r"(?:-[nqs]\s++)++(?=\S)", text):
            self._warn(f"the option {shown(flags[0].strip())} of cron has no counterpart in Duly, and is left out")
            text = text[flags.end() :]
        self._check_references(text)
        parts = _COMMAND.fullmatch(text)
        assert parts, "any line matches"
        command = _stripped(re.sub(r"\\([\\%])", r"\1", parts[1]))
        if not command:
            raise BadValue("the command is empty: cron takes all after a '%' as its input")
        if "\\\\" in parts[1]:
            self._warn(
                "Debian's cron turns each \\\\ in a command into \\, and so does the task. cronie keeps both: "
                "if the crontab is from there, write \\\\\\\\"
            )
        if not parts[2]:
            return command, None
        if re.search(r"\+[\"']?$", command):
            self._warn(
                "cron ends the command at the first '%', and so does the task. If it is meant for date, write \\%"
            )
        stdin = re.sub(r"\\?%", lambda found: "\n" if found[0] == "%" else "%", parts[2])
        return command, stdin.removesuffix("\n") + "\n"

    def _count_copied_variables(self) -> None:
        self._copied_values += 2 * len(self._variables)
        self._copied_characters += sum(len(name) + len(value) for name, value in self._variables.items())
        if limit := limits.passed_expansion(self._copied_values, self._copied_characters, self._file_size):
            message = f"with its variables copied into each task, the file exceeds {limit}. Set fewer of them"
            raise Unreadable(message, self._line)

    def _check_references(self, text: str) -> None:
        if found := REFERENCE.search(text):
            self._warn(
                f"Duly reads {shown(found[0])} as its own way to name a secret, and cron did not. Check the task"
            )

    def _schedule(self, when: str) -> dict[str, Any]:
        if when.lower() == "@reboot":
            return {"at_startup": True, "paused": True}
        # As in cron: a late start is not caught up, and a job does not wait for its last run.
        schedule = {"cron": when, "misfire": "skip", "overlap": "allow", "paused": True}
        if minutes := int(self._variables.get("RANDOM_DELAY") or 0):
            schedule["jitter"] = f"{minutes}m"
        return schedule

    def _mail(self, user: str | None) -> Mail | None:
        if "MAILTO" not in self._variables:
            return None
        known = self._for_addresses(user)
        senders = addresses(self._variables.get("MAILFROM", ""), known)
        return Mail(addresses(self._variables["MAILTO"], known), senders[0] if senders else DEFAULT_SENDER)


def _stripped(text: str) -> str:
    """Strip spaces, except one at the end that a backslash escapes, as in `cut -d\\ `."""
    kept = text.strip()
    return f"{kept} " if kept.endswith("\\") and text.lstrip().startswith(f"{kept} ") else kept


def _current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container may run under a number that has no name
        return "duly"
