"""The command classes: the store's flags, `--yes`, and a plain `--help` with headings and examples."""

from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup

from duly.cli.context import remember, warn_if_unserved

Function = TypeVar("Function", bound=Callable[..., None])


def examples(*lines: str) -> str:
    return "\n".join(["Examples:" if lines[1:] else "Example:", *(f"  {line}" for line in lines)])


def _write_parameters(command: Any, ctx: Any, formatter: Any) -> None:
    sections = defaultdict(list)
    for param in command.get_params(ctx):
        if param.param_type_name == "argument":
            sections["Arguments"].append((param.metavar, param.help))
        elif record := param.get_help_record(ctx):
            shown = not param.is_flag and not param.required and param.default is not None
            sections["Options"].append((record[0], param.help + f" By default {param.default}." * shown))
    _write(formatter, dict(sorted(sections.items())))


def _write_commands(group: Any, formatter: Any) -> None:
    sections = defaultdict(list)
    widest = max(map(len, group.commands))
    for name, command in group.commands.items():
        panel = command.rich_help_panel if isinstance(command.rich_help_panel, str) else "Commands"
        if not command.hidden:
            sections[panel].append((name.ljust(widest), command.help.partition("\n")[0]))
    _write(formatter, sections)


def _write(formatter: Any, sections: dict[str, list[tuple[str, str]]]) -> None:
    for title, rows in sections.items():
        with formatter.section(title):
            formatter.write_dl(rows)


def _shared_option(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, callback=remember, expose_value=False, **settings)


def _common_options(
    database_url: Annotated[
        str | None,
        _shared_option(
            "--db", metavar="URL", help="The store. By default DULY_DATABASE_URL, or a file in your data folder."
        ),
    ] = None,
    db_schema: Annotated[
        str | None,
        _shared_option("--db-schema", metavar="NAME", help="The PostgreSQL schema that holds Duly's tables."),
    ] = None,
    yes: Annotated[bool, _shared_option("--yes", "-y", help="Answer any question with yes.")] = False,
) -> None:
    """Never called: Typer builds the options from this signature."""


_template = typer.Typer(add_completion=False)
_template.command()(_common_options)
*_STORE_OPTIONS, _YES = typer.main.get_command(_template).params


class Group(TyperGroup):
    """A group of commands that takes the store's flags."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.params += _STORE_OPTIONS

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_commands(self, formatter)
        _write_parameters(self, ctx, formatter)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        formatter.write(f"\n{self.epilog}\n")


class Command(TyperCommand):
    """A command that takes the store's flags."""

    def __init__(self, name: str | None, **settings: Any) -> None:
        super().__init__(name, **settings)
        self.params += _STORE_OPTIONS

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments: list[Any] = [param for param in self.params if param.param_type_name == "argument"]
        return ["[OPTIONS]", *(param.metavar if param.required else f"[{param.metavar}]" for param in arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_parameters(self, ctx, formatter)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        formatter.write(f"\n{self.epilog}\n")


class Writing(Command):
    """A command that changes something, and so takes `--yes`."""

    def __init__(self, name: str | None, **settings: Any) -> None:
        super().__init__(name, **settings)
        self.params.insert(-len(_STORE_OPTIONS), _YES)


class Changing(Writing):
    """A command whose change a node acts on. It warns if no node serves the store."""

    def invoke(self, ctx: Any) -> Any:
        super().invoke(ctx)
        if not ctx.params.get("dry_run"):
            warn_if_unserved(ctx)


class Commands:
    """The commands of one file. A function's name is the command's, less a trailing underscore."""

    def __init__(self) -> None:
        self._typer = typer.Typer()

    def add(self, *lines: str, name: str = "", kind: type[Command] = Command) -> Callable[[Function], Function]:
        """Register a function as a command. `lines` are the examples for `--help`."""

        def register(function: Function) -> Function:
            return self._typer.command(name or _name(function), cls=kind, epilog=examples(*lines))(function)

        return register

    def group(self, *lines: str, has_default: bool = False) -> Callable[[Callable[..., None]], "Commands"]:
        """Turn a function into a group of commands. With `has_default`, its name alone is a command too."""

        def register(function: Callable[..., None]) -> Commands:
            group = Commands()
            group._typer.callback(
                cls=Group, epilog=examples(*lines), invoke_without_command=has_default, no_args_is_help=not has_default
            )(function)
            self._typer.add_typer(group._typer, name=_name(function))
            return group

        return register

    def __contains__(self, name: str) -> bool:
        commands, groups = self._typer.registered_commands, self._typer.registered_groups
        return any(each.name == name for each in commands) or any(each.name == name for each in groups)

    def join(self, app: typer.Typer, panel: str) -> None:
        """Add these commands to the application, under a heading of its `--help`."""
        for command in self._typer.registered_commands:
            command.rich_help_panel = panel
        for group in self._typer.registered_groups:
            group.rich_help_panel = panel
        app.add_typer(self._typer)


def _name(function: Callable[..., None]) -> str:
    return function.__name__.removesuffix("_")
