"""`duly` itself, and the order of its commands in `--help`."""

from typing import Annotated, Any

import typer

from duly.cli import (
    accounts,
    alerts,
    applying,
    doctor,
    housekeeping,
    listing,
    locks,
    logs,
    managing,
    next_times,
    nodes,
    pausing,
    running,
    runs,
    serving,
    showing,
    timetables,
    transfer,
    windows,
)
from duly.cli.commands import Group
from duly.cli.help_pages import examples
from duly.cli.terminal import complain, say
from duly.errors import DulyError
from duly.version import __version__

_PANELS = {
    "Serve": [serving, nodes],
    "Define": [applying, managing, transfer],
    "Look": [listing, showing, runs, logs, next_times],
    "Operate": [running, pausing, windows, locks, timetables],
    "Administer": [doctor, alerts, housekeeping, accounts],
}


class _Root(Group):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except DulyError as error:
            complain(str(error))
            raise typer.Exit(1) from None


app = typer.Typer(
    name="duly",
    cls=_Root,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
    epilog=examples("duly serve tasks.yaml", "duly list", "duly run backup --wait"),
)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"duly {__version__}")
        raise typer.Exit


@app.callback()
def duly(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Duly runs work when it is due and accounts for every occurrence."""


for _panel, _modules in _PANELS.items():
    for _module in _modules:
        _module.commands.join(app, _panel)
