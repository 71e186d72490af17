"""Derives a readable task name for a line of a crontab from the program that it runs."""

import re
from collections import Counter
from pathlib import PurePosixPath

_PREPARATION = frozenset(
    {"cd", "test", "[", "[[", "sleep", "export", ".", "source", "command", "which", "umask", "set", "if", "mkdir", "fi"}
)
_WRAPPER = re.compile(
    r"(?:ba|da|z|k)?sh|(?:python|php|perl|ruby|node)[0-9.]*|java|env|exec|then|nice|ionice|nohup|sudo|time|timeout"
    r"|flock|chronic|cronic|run-one|bundle|poetry|uv|run"
)
_SCRIPT_SUFFIX = re.compile(r"\.(?:sh|bash|py|php|pl|rb|js|jar)$")
_NOT_A_PROGRAM = re.compile(
    r"[-<>$&]|[0-9.]+[smhd]?$|[0-9]>|\w+=|.*\.(?:lock|lck|lockfile|pid)$|/(?:var/)?(?:run|lock)/"
)
_MAX_LENGTH = 60


class UniqueNames:
    """Makes valid names from words, numbering any repeats."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._uses: Counter[str] = Counter()

    def unique(self, words: str) -> str:
        base = name = re.sub(r"[^\w.]+", "-", words.lower())[:_MAX_LENGTH].strip("-._") or "job"
        while name in self._taken:
            self._uses[base] += 1
            name = f"{base}-{self._uses[base] + 1}"
        self._taken.add(name)
        return name


def main_program(command: str) -> str:
    """Return the first program that is no set-up or wrapper, with its subcommand if it has one."""
    for part in re.split(r"&&|\|\||[;|]", command[:2000]):
        words = [word for raw in part.split() if (word := raw.strip("\"'(){}!`"))]
        for index, word in enumerate(words):
            program = PurePosixPath(word).name
            if program in _PREPARATION or word in _PREPARATION or word.startswith("#"):
                break
            if _NOT_A_PROGRAM.match(word.removeprefix("$HOME")) or _WRAPPER.fullmatch(program):
                continue
            rest = words[index + 1 :]
            if program == "run-parts" and (folders := [word for word in rest if word.startswith("/")]):
                return PurePosixPath(folders[0]).name.replace(".", "-")
            subcommand = rest[0] if rest and re.fullmatch(r"[a-z][a-z_:-]*", rest[0]) else ""
            return f"{_SCRIPT_SUFFIX.sub('', program)} {subcommand}"
    return PurePosixPath(command.split()[0]).name
