"""The root command, and the order of the commands in `--help`."""

from typing import Annotated, Any

import typer

from duly.cli.commands import (
    admin,
    alerts,
    auth,
    definitions,
    doctor,
    explain,
    import_export,
    list_tasks,
    locks,
    logs,
    nodes,
    pause,
    run,
    runs,
    serve,
    show,
    timetables,
    watermarks,
)
from duly.cli.common import Group, examples
from duly.cli.output.terminal import say, show_error
from duly.errors import DulyError
from duly.version import __version__

_PANELS = {
    "Serve": [serve, nodes],
    "Define": [definitions, import_export],
    "Look": [list_tasks, show, runs, logs, explain],
    "Operate": [run, pause, watermarks, locks, timetables],
    "Administer": [doctor, alerts, admin, auth],
}


class _Root(Group):
    """The root group, which shows Duly's errors as text and exits with 1."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except DulyError as error:
            show_error(str(error))
            raise typer.Exit(1) from None


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"duly {__version__}")
        raise typer.Exit


def duly(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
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
    files = [(panel, module.commands) for panel, modules in _PANELS.items() for module in modules]
    for panel, commands in [file for file in files if only in file[1]] or files:
        commands.join(app, panel)
    return app
