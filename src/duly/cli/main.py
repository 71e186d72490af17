"""The root command, and the order of the commands in `--help`."""

from importlib import import_module
from typing import Annotated, Any

import typer

from duly.cli.common import Group, examples
from duly.cli.options import option
from duly.cli.output.terminal import say, show_error, warn
from duly.errors import DulyError
from duly.version import __version__

# The modules in `duly.cli.commands`, under their headings.
_PANELS = {
    "Serve": ["serve", "nodes"],
    "Define": ["definitions", "import_export", "ping_url"],
    "Inspect": ["report", "list_tasks", "show", "runs", "logs", "explain", "graph"],
    "Operate": ["run", "repair", "pause", "watermarks", "locks", "timetables"],
    "Administer": ["doctor", "alerts", "admin", "auth"],
}


class _Root(Group):
    """The root group, which shows Duly's errors as text and exits with 1."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except DulyError as error:
            show_error(str(error))
            raise typer.Exit(1) from None
        finally:
            _warn_if_no_store(ctx)


def _warn_if_no_store(ctx: typer.Context) -> None:
    context = ctx.meta.get("duly.context")
    if context and context.store.was_read_as_empty and not ctx.meta.get("duly.needs_no_store"):
        warn(
            f"There is no store at {context.store.place}. Check --db or DULY_DATABASE_URL; "
            "`duly apply` or `duly serve` creates one."
        )


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"duly {__version__}")
        raise typer.Exit


def duly(
    version: Annotated[
        bool, option("--version", "Show the version and exit.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Duly runs work when it is due and accounts for every occurrence."""


def assemble(only: str = "") -> typer.Typer:
    """Build the application. If `only` names a command, other files' are left out, as Typer would build them all."""
    app = typer.Typer(
        name="duly",
        cls=_Root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
        epilog=examples("duly serve tasks.yaml", "duly list", "duly run backup --wait"),
    )
    app.callback()(duly)
    modules = [(panel, f"duly.cli.commands.{name}") for panel, names in _PANELS.items() for name in names]
    files = [(panel, import_module(module).commands) for panel, module in modules]
    for panel, commands in [file for file in files if only in file[1]] or files:
        commands.join(app, panel)
    return app
