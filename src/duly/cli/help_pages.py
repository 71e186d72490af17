"""How `--help` reads: plain text, with commands under headings and examples that can be pasted."""

from collections import defaultdict
from typing import Any


def examples(*lines: str) -> str:
    return "\n".join(["Examples:" if lines[1:] else "Example:", *(f"  {line}" for line in lines)])


def usage_pieces(command: Any) -> list[str]:
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    return ["[OPTIONS]", *(param.metavar if param.required else f"[{param.metavar}]" for param in arguments)]


def write_parameters(command: Any, ctx: Any, formatter: Any) -> None:
    sections = defaultdict(list)
    for param in command.get_params(ctx):
        if param.param_type_name == "argument":
            sections["Arguments"].append((param.metavar, param.help))
        elif record := param.get_help_record(ctx):
            shown = not param.is_flag and not param.required and param.default is not None
            sections["Options"].append((record[0], param.help + f" By default {param.default}." * shown))
    _write(formatter, dict(sorted(sections.items())))


def write_commands(group: Any, formatter: Any) -> None:
    sections = defaultdict(list)
    widest = max(map(len, group.commands))
    for name, command in group.commands.items():
        panel = command.rich_help_panel if isinstance(command.rich_help_panel, str) else "Commands"
        if not command.hidden:
            sections[panel].append((name.ljust(widest), command.help.partition("\n")[0]))
    _write(formatter, sections)


def write_examples(command: Any, formatter: Any) -> None:
    formatter.write(f"\n{command.epilog}\n")


def _write(formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    for title, rows in sections.items():
        with formatter.section(title):
            formatter.write_dl(rows)
