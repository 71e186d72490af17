"""Finds the words of a shell command that say what it does: its program, its folder and its arguments."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

_PREPARATION = frozenset(
    {"cd", "test", "[", "[[", "sleep", "export", ".", "source", "command", "which", "umask", "set", "if", "mkdir", "fi"}
)
_WRAPPER = re.compile(
    r"(?:ba|da|z|k)?sh|(?:python|php|perl|ruby|node)[0-9.]*|java|env|exec|then|nice|ionice|nohup|sudo|time|timeout"
    r"|flock|chronic|cronic|run-one|bundle|poetry|pipenv|uv|setsid|stdbuf|chrt|taskset|systemd-cat|su|runuser|chroot"
    r"|lckdo|setlock|doas"
)
_CONTAINER_TOOL = re.compile(r"(?:docker|podman)(?:-compose)?|kubectl")
_OPTION_WITH_VALUE = {
    "sudo": "-[A-Za-z]*[ug]|--user|--group",
    "doas": "-u",
    "su": "-[sg]|--shell",
    "runuser": "-[usg]|--user|--shell",
    "env": "-[uC]",
    "timeout": "-[sk]|--signal",
    "flock": "-[wE]|--timeout|--wait",
    "ionice": "-c|--class",
    "taskset": "-c",
    "time": "-[fo]",
    "systemd-cat": "-[tp]",
    "container": "-[uewvpfnclhm]|--(?:user|env|env-file|workdir|volume|mount|name|network|file|namespace|entrypoint)",
}
# The first word after these that is not an option is a lock file, an account or a folder.
_WITH_OPERAND = frozenset({"flock", "lckdo", "setlock", "su", "runuser", "chroot"})
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\\.|\S)+""")
_BEFORE_A_COMMAND = re.compile(r"-[a-z]*c|--command")
_SCRIPT_SUFFIX = re.compile(r"\.(?:sh|bash|py|php|pl|rb|js|jar)$")
_NOT_A_PROGRAM = re.compile(
    r"[-<>&]|\$[^/]*$|[0-9.]+[smhd]?$|[0-9]>|\w+=|.*\.(?:lock|lck|lockfile|pid)$|/(?:var/)?(?:run|lock)/|run$"
)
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
    """The first program of a command that is not set-up or a wrapper."""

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
        skip_to = 0
        for index, word in enumerate(words):
            if index < skip_to:
                continue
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
                skip_to = _after_wrapper(program, words, index + 1)
            elif _CONTAINER_TOOL.fullmatch(program) and (at := _container_at(words, index + 1)):
                container = re.split("[:@]", words[at].rpartition("/")[2])[0]
                folder, sourced, skip_to = f"/{container}", container, _after_options("container", words, at + 1)
            elif not _NOT_A_PROGRAM.match(word):
                later = _words(" ".join(parts[number + 1 :]))
                return Invocation(folder, word, [*words[index + 1 :], ";", *later], preparation)
    return Invocation(folder, sourced or command.split(maxsplit=1)[0][:_MAX_READ], [], preparation)


def _after_options(program: str, words: list[str], start: int) -> int:
    """Return the place of the first word from `start` on that is neither an option nor an option's value."""
    while start < len(words) and words[start].startswith("-"):
        start += 2 if re.fullmatch(_OPTION_WITH_VALUE.get(program, ""), words[start]) else 1
    return start


def _after_wrapper(program: str, words: list[str], start: int) -> int:
    end = _after_options(program, words, start)
    has_operand = program in _WITH_OPERAND and not {"-c", "-u", "--user"} & set(words[start:end])
    return _after_options(program, words, end + 1) if has_operand else end


def _container_at(words: list[str], start: int) -> int | None:
    """Return the place of the container or image in `[compose] exec NAME` or `run NAME`."""
    at = _after_options("container", words, start)
    if words[at : at + 1] in (["compose"], ["container"]):
        at = _after_options("container", words, at + 1)
    name_at = _after_options("container", words, at + 1)
    return name_at if name_at < len(words) and words[at] in ("exec", "run") else None


def _words(text: str) -> list[str]:
    """Split at the spaces outside quotes. A quoted command, as after `sh -c`, is split too."""
    words: list[str] = []
    for raw in _WORD.findall(text):
        is_command = bool(words and _BEFORE_A_COMMAND.fullmatch(words[-1])) and raw[0] in "\"'" and raw[0] == raw[-1]
        if is_command and len(raw) > 1:
            words += _words(raw[1:-1])
        elif word := re.sub(r"""["']|\\(?= )""", "", raw).strip("(){}!`"):
            words.append(word)
    return words


def folder_words(path: str) -> list[str]:
    """Return the names in a path that may be an application's, innermost first."""
    return [name for name in reversed(path.split("/")) if name and not _VAGUE_FOLDER.fullmatch(name)]


def ordinary_words(text: str) -> list[str]:
    """Return the parts of an argument or value that read as words. A URL's login and query are left out."""
    text = re.sub(r"^\w+://(?:.*@)?|\?.*|^\S*:\S*@|[0-9]?>&[0-9]|^[0-9]>", "", text[:_MAX_READ])
    parts = (part.strip("-.") for part in re.split(r"[^\w.-]+", text))
    return [part for part in parts if part and _ORDINARY_WORDS.fullmatch(part) and not _VAGUE_FOLDER.fullmatch(part)]
