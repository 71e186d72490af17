"""Finds the words of a shell command that say what it does: its program, its folder and its arguments."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

_PREPARATION = frozenset(
    {"cd", "test", "[", "[[", "sleep", "export", ".", "source", "command", "which", "umask", "set", "if", "mkdir", "fi"}
)
_WRAPPER = re.compile(
    r"(?:ba|da|z|k)?sh|(?:python|php|perl|ruby|node)[0-9.]*|java|env|exec|then|nice|ionice|nohup|sudo|time|timeout"
    r"|flock|chronic|cronic|run-one|bundle|poetry|pipenv|uv"
)
_SCRIPT_SUFFIX = re.compile(r"\.(?:sh|bash|py|php|pl|rb|js|jar)$")
_NOT_A_PROGRAM = re.compile(
    r"[-<>&]|\$[^/]*$|[0-9.]+[smhd]?$|[0-9]>|\w+=|.*\.(?:lock|lck|lockfile|pid)$|/(?:var/)?(?:run|lock)/|run$"
)
_BEFORE_A_USER = (["sudo", "-u"], ["/usr/bin/sudo", "-u"])
_VAGUE_PROGRAMS = frozenset(
    {"run", "main", "cron", "index", "start", "job", "task", "app", "script", "cli", "console", "artisan", "env"}
)
_VAGUE_FOLDER = re.compile(
    r"usr|dev|null|local|s?bin|lib|opt|srv|var|etc|tmp|home|www|html|htdocs|httpdocs|public(?:_html)?|current|src|app|scripts?"
    r"|\.?v?env|[.~]+|\$.*"
)
# A name shows in alerts and metrics, so nothing that may be a credential goes into one.
SECRET_NAME = re.compile(r"pass|pwd|secret|token|key|auth|bearer|credential", re.IGNORECASE)
_CREDENTIAL_OPTION = re.compile(r"-[puaH]|--user|--header")
_ORDINARY_WORDS = re.compile(
    r"(?:(?:(?:[A-Z]{2,12}|[^\W\d_][^\W\d_A-Z]{0,19})[0-9]{0,4}|[0-9]{1,4}[a-z]?)(?:[._-]|$))++"
)
_MAX_READ = 2000


class Invocation(NamedTuple):
    """The first program of a command that is no set-up or wrapper."""

    folder: str
    """Where the command goes with `cd` before it."""
    program: str
    arguments: list[str]
    preparation: list[str]
    """The paths in what comes before it, such as that of a virtual environment."""

    @property
    def title(self) -> str:
        """The program and its subcommand, after the application's folder if they would say too little."""
        name = _SCRIPT_SUFFIX.sub("", PurePosixPath(self.program).name)
        if name == "run-parts" and (paths := [word for word in self.arguments if word.startswith("/")]):
            return PurePosixPath(paths[0]).name.replace(".", "-")
        subcommand = self.arguments[: 2 if self.arguments[:1] in (["run"], ["exec"]) else 1]
        subcommand = [word for word in subcommand if re.fullmatch(r"[a-z][a-z_:-]*", word)]
        is_vague = name.lower() in _VAGUE_PROGRAMS
        places = (
            self.folders if is_vague else folder_words(self.folder) if self.folder.startswith(("/", "~", "$")) else []
        )
        return " ".join([*(place for place in places[:1] if place != name), name, *subcommand])

    @property
    def folders(self) -> list[str]:
        paths = (self.folder, self.program.rpartition("/")[0], *self.preparation)
        return [word for path in paths for word in folder_words(path)]

    @property
    def argument_words(self) -> list[str]:
        words = []
        for before, argument in zip(["", *self.arguments], self.arguments, strict=False):
            follows_option = _CREDENTIAL_OPTION.fullmatch(before) or ("=" not in before and SECRET_NAME.search(before))
            if not (follows_option or _CREDENTIAL_OPTION.match(argument) or SECRET_NAME.search(argument.split("?")[0])):
                words += ordinary_words(argument)
        return words


def invocation(command: str) -> Invocation:
    folder, sourced, preparation = "", "", []
    parts = re.split(r"&&|\|\||[;|]", command[:_MAX_READ])
    for number, part in enumerate(parts):
        words = _words(part)
        for index, word in enumerate(words):
            program = word.rpartition("/")[2]
            if program in _PREPARATION or word in _PREPARATION or word.startswith("#"):
                if word == "cd":
                    folder = next((path for path in words[index + 1 :] if not path.startswith("-")), "")
                elif word in (".", "source"):
                    sourced = "".join(words[index + 1 : index + 2])
                    preparation.append(sourced.rpartition("/")[0])
                break
            if _WRAPPER.fullmatch(program):
                preparation.append(word.rpartition("/")[0])
            elif not _NOT_A_PROGRAM.match(word) and words[max(index - 2, 0) : index] not in _BEFORE_A_USER:
                later = _words(" ".join(parts[number + 1 :]))
                return Invocation(folder, word, [*words[index + 1 :], ";", *later], preparation)
    return Invocation(folder, sourced or command.split(maxsplit=1)[0][:_MAX_READ], [], preparation)


def _words(text: str) -> list[str]:
    return [word for raw in text.split() if (word := raw.strip("\"'(){}!`"))]


def folder_words(path: str) -> list[str]:
    """Return the names in a path that may be an application's, innermost first."""
    return [name for name in reversed(path.split("/")) if name and not _VAGUE_FOLDER.fullmatch(name)]


def ordinary_words(text: str) -> list[str]:
    """Return the parts of an argument or value that read as words. A URL's login and query are left out."""
    text = re.sub(r"^\w+://(?:.*@)?|\?.*|^\S*:\S*@|[0-9]?>&[0-9]|^[0-9]>", "", text[:_MAX_READ])
    parts = (part.strip("-.") for part in re.split(r"[^\w.-]+", text))
    return [part for part in parts if part and _ORDINARY_WORDS.fullmatch(part) and not _VAGUE_FOLDER.fullmatch(part)]
