"""Explains why a script cannot start, where the system says only "No such file or directory"."""

import codecs
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_FIRST_LINE = 256  # as much as Linux reads
_MAX_WORDS = 200
_SHELL_NAMES = ("sh", "bash", "dash", "ksh", "zsh")
_CRLF = "has Windows line endings (CRLF). Convert it to LF, as with dos2unix"


def why_not_runnable(program: str, folder: str, search_path: str) -> str | None:
    """Return what is wrong with the first line of a script, or None."""
    line = _first_line(_find(program, folder, search_path))
    if line.startswith(codecs.BOM_UTF8 + b"#!"):
        return f"{program} begins with a byte order mark. Save it as UTF-8 without one"
    if not line.startswith(b"#!"):
        return None
    if line.endswith(b"\r"):
        return f"{program} {_CRLF}"
    interpreter = os.fsdecode(next(iter(line[2:].split()), b""))
    if not os.access(Path(folder, interpreter), os.F_OK):
        return f"the first line of {program} names the interpreter {interpreter}, which does not exist"
    return None


def why_command_failed(command: str | Sequence[str], exit_code: int, folder: str, search_path: str) -> str | None:
    """Look for a broken script among the words of a command that has failed."""
    words = (_shell_words(command) if isinstance(command, str) else command)[:_MAX_WORDS]
    for before, word in zip(("", *words), words, strict=False):
        if before == "cd":
            folder = str(Path(folder, word))
        elif before.rpartition("/")[2] in _SHELL_NAMES:
            if _first_line(Path(folder, word)).endswith(b"\r"):
                return f"{word} {_CRLF}"
        # With these two codes, a shell or `env` says that it could not run something.
        elif (exit_code in (126, 127) or not before) and (why := why_not_runnable(word, folder, search_path)):
            return why
    return None


def _shell_words(text: str) -> list[str]:
    try:
        return shlex.split(re.sub(r"[;&|()]", " ", text[: 40 * _MAX_WORDS]), comments=True)
    except ValueError:
        return []


def _find(program: str, folder: str, search_path: str) -> Path:
    return Path(folder, program if "/" in program else shutil.which(program, path=search_path) or "")


def _first_line(path: Path) -> bytes:
    with suppress(OSError, ValueError):
        if path.is_file():  # to open a pipe would hang
            with path.open("rb") as file:
                return file.read(_FIRST_LINE).partition(b"\n")[0]
    return b""
