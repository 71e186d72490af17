"""Everything that is printed passes through here, so that no name or log line can steer the terminal."""

import json
import os
import re
import shutil
import sys
from typing import Any, Self

import typer

from duly.cli.context import shared_flag, wants_json
from duly.errors import Refused

_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTROL_IN_JSON = re.compile(r"[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

_STYLES: dict[str, dict[str, Any]] = {"bold": {"bold": True}, "dim": {"dim": True}}
_COLOURS = {
    "green": ("succeeded", "scheduled", "active", "delivered", "add", "ok"),
    "red": ("failed", "error", "lost", "silent", "undelivered", "remove"),
    "yellow": ("missed", "paused", "suspended", "warning", "draining", "leaving", "change", "replan"),
    "cyan": ("running", "notice"),
    "dim": ("skipped", "cancelled", "unscheduled", "stopped", "debug", "trace"),
}
_COLOUR_OF = {word: colour for colour, group in _COLOURS.items() for word in group}


class Styled(str):
    """Text with a colour, `bold` or `dim`. The style is beside the text, never in it."""

    style: str | None

    def __new__(cls, text: str, style: str | None) -> Self:
        made = super().__new__(cls, text)
        made.style = style
        return made


def state(word: str, text: str | None = None) -> Styled:
    """Give a state or a level its colour."""
    return Styled(word if text is None else text, _COLOUR_OF.get(word))


def plain(text: str) -> str:
    """Remove escape sequences, and spell out other control characters. Tabs and line ends stay."""
    if text.isprintable():
        return text
    text = _SEQUENCE.sub("", text).replace("\r\n", "\n")
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def colourize(text: str, style: str | None) -> str:
    return typer.style(text, **_STYLES.get(style, {"fg": style})) if style and text else text


def has_colour(*, err: bool = False) -> bool:
    wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return wanted and (sys.stderr if err else sys.stdout).isatty()


def has_keyboard() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def width() -> int | None:
    """Return the terminal's width, or None for a pipe or a file, where a line may be as long as it needs."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def say(*parts: str, err: bool = False) -> None:
    """Print one line, of parts that may be Styled."""
    colour = has_colour(err=err)
    line = "".join(colourize(plain(part), getattr(part, "style", None) if colour else None) for part in parts)
    typer.echo(line, err=err)


def note(text: str) -> None:
    say(text, err=True)


def warn(text: str) -> None:
    say(state("warning", "Warning: "), text, err=True)


def show_error(text: str) -> None:
    say(state("error", text), err=True)


def show_json(value: Any, *, one_line: bool = False) -> None:
    from pydantic_core import PydanticSerializationError, to_json

    indent = None if one_line else 2
    try:
        text = to_json(value, indent=indent, inf_nan_mode="null").decode()
    except PydanticSerializationError:  # a path that is not UTF-8, which JSON can hold only as escapes
        text = json.dumps(value, indent=indent, default=_json_value)
    typer.echo(_CONTROL_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode())


def _json_value(value: Any) -> Any:
    from pydantic_core import to_jsonable_python

    if hasattr(value, "model_dump"):
        return value.model_dump()
    return os.fspath(value) if isinstance(value, os.PathLike) else to_jsonable_python(value)


def printed_json(value: Any) -> bool:
    """Print the value as JSON if `--json` is given. Returns whether it did."""
    if wants_json():
        show_json(value)
    return wants_json()


def show_result(value: Any, text: str) -> None:
    """Print a command's result: the value as JSON, or else the text."""
    if not printed_json(value):
        say(text)


def confirm(loss: str) -> None:
    """Ask before something is lost permanently. `loss` is a sentence that says what."""
    if shared_flag("yes"):
        return
    if not has_keyboard():
        raise Refused(f"{loss} Nothing was changed. To confirm, add --yes.")
    if not typer.confirm(f"{plain(loss)} Go on?", err=True):
        raise Refused("Nothing was changed.")


def show_file(text: str) -> None:
    """Print a file's text: byte for byte into a pipe or a file, and as plain text on a terminal."""
    typer.echo((plain(text) if sys.stdout.isatty() else text).encode(), nl=False)
