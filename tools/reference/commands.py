"""Every command, with its arguments, flags and examples."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import typer

from duly.cli import app
from tools.reference.markdown import code, link, table

_OPENING = """\
# Reference: commands

`duly COMMAND --help` says the same as this page. Commands use the store directly, so they need no running node. The
exit status is 0 on success, 1 if the command is refused or fails, and 2 for wrong usage.

Tables and logs show times in the zone of the machine on which you run the command. A line after the table names that
zone, on standard error. A time that is followed by a zone, such as `03:00 CET`, is in that zone."""

_EVERYWHERE = ("--db", "--db-schema")
_OFTEN = ("--json", "--yes", "--reason")


def walk(command: Any = None, name: str = "duly") -> Iterator[tuple[str, Any]]:
    """Each command under its full name, beginning with `duly` itself."""
    command = command or typer.main.get_command(app)
    yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from walk(inner, f"{name} {word}")


def blocks() -> Iterator[str]:
    (_, root), *commands = walk()
    yield _OPENING
    yield table(["To", "Commands"], _overview(root))
    yield "Every command takes `--db` and `--db-schema`. Many take the others too: see their “Common flags”."
    flags = {param.opts[0]: param for _, command in reversed(commands) for param in command.params}
    yield _parameters([flags[flag] for flag in (*_EVERYWHERE, *_OFTEN)])
    yield "These flags are used without a command, as in `duly --version`."
    yield _parameters([param for param in root.params if param.opts[0] not in _EVERYWHERE])
    for name, command in commands:
        yield from _command(name, command)


def _overview(root: Any) -> Iterator[tuple[str, str]]:
    panels = list(dict.fromkeys(command.rich_help_panel for command in root.commands.values()))
    in_order = sorted(root.commands.values(), key=lambda command: panels.index(command.rich_help_panel))
    for panel, commands in groupby(in_order, key=lambda command: command.rich_help_panel):
        yield panel, ", ".join(link(command.name, f"duly {command.name}") for command in commands)


def _command(name: str, command: Any) -> Iterator[str]:
    yield f"{'#' * len(name.split())} {name}"
    yield command.help
    if own := [param for param in command.params if param.opts[0] not in (*_EVERYWHERE, *_OFTEN)]:
        yield _parameters(own)
    if common := [code(param.opts[0]) for param in command.params if param.opts[0] in _OFTEN]:
        yield f"Common flags: {', '.join(common)}."
    yield "\n".join(["```sh", *(line.strip() for line in command.epilog.splitlines()[1:]), "```"])


def _parameters(params: list[Any]) -> str:
    return table(["Argument or flag", "Meaning"], [(_spelling(param), _meaning(param)) for param in params])


def _spelling(param: Any) -> str:
    if param.param_type_name == "argument":
        return code(param.metavar if param.required else f"[{param.metavar}]")
    value = f" {param.metavar}" if param.metavar else ""
    return ", ".join(code(flag + value) for flag in (*param.opts, *param.secondary_opts))


def _meaning(param: Any) -> str:
    text = param.help.replace("*", r"\*")
    if param.param_type_name == "argument" or param.is_flag:
        return text
    if param.required:
        return f"{text} Required."
    return text if param.default is None else f"{text} By default `{param.default}`."
