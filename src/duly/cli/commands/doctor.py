"""The command `doctor`."""

import typer

from duly.cli.common import Commands
from duly.cli.context import needs_no_store, services
from duly.cli.output.terminal import printed_json, say, show_result, state

commands = Commands()


@commands.add("duly doctor", "duly doctor --json")
def doctor() -> None:
    """Check the installation. If it has problems, list fixes and exit with 1."""
    needs_no_store()
    findings = services.doctor.doctor()
    if not findings:
        show_result(findings, state("ok", "All is well."))
        return
    if not printed_json(findings):
        for finding in findings:
            say(state("error", "✗ "), finding.cause)
            say("  ", finding.cure)
    raise typer.Exit(1)
