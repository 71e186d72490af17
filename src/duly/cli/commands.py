"""What commands have in common: the store's flags, `--yes`, examples, and the warning that nothing serves."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup

from duly.cli import help_pages
from duly.cli.help_pages import examples
from duly.cli.store import remember, warn_if_unserved

Function = TypeVar("Function", bound=Callable[..., None])


def _kept(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, callback=remember, expose_value=False, **settings)


def _common_options(
    database_url: Annotated[
        str | None,
        _kept("--db", metavar="URL", help="The store. By default DULY_DATABASE_URL, or a file in your data folder."),
    ] = None,
    db_schema: Annotated[
        str | None, _kept("--db-schema", metavar="NAME", help="The PostgreSQL schema that holds Duly's tables.")
    ] = None,
    yes: Annotated[bool, _kept("--yes", "-y", help="Answer any question with yes.")] = False,
) -> None:
    """Never called: Typer builds the options from this signature."""


_carrier = typer.Typer(add_completion=False)
_carrier.command()(_common_options)
*_STORE_OPTIONS, _YES = typer.main.get_command(_carrier).params


class Group(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.params += _STORE_OPTIONS

    def format_options(self, ctx: Any, formatter: Any) -> None:
        help_pages.write_commands(self, formatter)
        help_pages.write_parameters(self, ctx, formatter)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        help_pages.write_examples(self, formatter)


class Command(TyperCommand):
    def __init__(self, name: str | None, **settings: Any) -> None:
        super().__init__(name, **settings)
        self.params += _STORE_OPTIONS

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return help_pages.usage_pieces(self)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        help_pages.write_parameters(self, ctx, formatter)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        help_pages.write_examples(self, formatter)


class Writing(Command):
    """Changes something that needs no node to take effect."""

    def __init__(self, name: str | None, **settings: Any) -> None:
        super().__init__(name, **settings)
        self.params.insert(-len(_STORE_OPTIONS), _YES)


class Changing(Writing):
    """Changes something that a node acts on."""

    def invoke(self, ctx: Any) -> Any:
        super().invoke(ctx)
        if not ctx.params.get("dry_run"):
            warn_if_unserved(ctx)


class Commands:
    """The commands of one file. A function's name is the command's, less a trailing underscore."""

    def __init__(self) -> None:
        self._typer = typer.Typer()

    def add(self, *lines: str, name: str = "", kind: type[Command] = Command) -> Callable[[Function], Function]:
        """`lines` are the examples for `--help`."""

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
        for command in self._typer.registered_commands:
            command.rich_help_panel = panel
        for group in self._typer.registered_groups:
            group.rich_help_panel = panel
        app.add_typer(self._typer)


def _name(function: Callable[..., None]) -> str:
    return function.__name__.removesuffix("_")
