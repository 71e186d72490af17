"""A command as it is written, as text for a shell or a list of words, and what its exit codes may mean."""

import shlex
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from duly.errors import BadValue
from duly.timing.text import shown


def _check_command(value: Any) -> Any:
    if isinstance(value, bool):  # YAML reads `command: true` as a flag
        return str(value).lower()
    if isinstance(value, list | tuple) and all(isinstance(word, str | int | float) for word in value):
        value = tuple(str(word).lower() if isinstance(word, bool) else str(word) for word in value)
    elif not isinstance(value, str):
        raise BadValue("a command is text for the shell, or a list of words")
    if not "".join(value).strip():
        raise BadValue("the command is empty")
    without_nul("".join(value))
    return value


def without_nul(text: str) -> str:
    if "\0" in text:
        raise BadValue("a NUL character cannot be passed to a process. Remove it")
    return text


Command = Annotated[str | tuple[str, ...], BeforeValidator(_check_command)]


def read_exit_code(value: object) -> int:
    text = str(value).strip()
    if not (text.isascii() and text.isdecimal() and len(text) <= 3 and int(text) <= 255):
        raise BadValue(f"{shown(value)} is not an exit code. Write one whole number from 0 to 255")
    return int(text)


ExitCode = Annotated[int, BeforeValidator(read_exit_code)]
ExitMeaning = Literal["succeeded", "warning", "skipped", "failed"]


def one_line(command: Command) -> str:
    return shlex.join(command) if isinstance(command, tuple) else " ".join(command.split())
