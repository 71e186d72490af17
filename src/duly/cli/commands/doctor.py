"""The command `doctor`."""

import typer

from duly.cli.common import Commands
from duly.cli.options import AsJson
from duly.cli.output.terminal import say, show_json, state
from duly.cli.services import Services

commands = Commands()


@commands.add("duly doctor", "duly doctor --json")
def doctor(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Check the installation, and exit 1 with causes and cures."""
    findings = Services(ctx).doctor.doctor()
    if as_json:
        show_json(findings)
    elif not findings:
        say(state("ok", "All is well."))
    else:
        for finding in findings:
            say(state("error", "✗ "), finding.cause)
            say("  ", finding.cure)
    if findings:
        raise typer.Exit(1)
