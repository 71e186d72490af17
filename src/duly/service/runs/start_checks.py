"""What a start by hand needs of a task whose runs otherwise come from outside."""

from collections.abc import Mapping
from typing import Any

from duly.errors import Refused
from duly.text import command_line


def refuse_external(task: str, is_external: bool) -> None:
    if is_external:
        raise Refused(f"{task} runs elsewhere, so Duly cannot start it. Start it there: its report creates a run.")


def named_file(task: str, params: Mapping[str, Any] | None) -> str:
    """Return the file on which a task with a `file` trigger is to run."""
    if isinstance(item := (params or {}).get("item"), str) and item:
        return item
    raise Refused(f"{task} runs on a file that arrives. Name one: {command_line('run', task)} -p item=PATH")
