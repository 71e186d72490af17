"""The command `report`."""

from typing import Annotated

import typer

from duly.cli.common import Commands
from duly.cli.context import services
from duly.cli.options import option
from duly.cli.output.terminal import Styled, note, printed_json, say, state
from duly.errors import Refused
from duly.text import format_instant

commands = Commands()


@commands.add("duly report", "duly report --since 'yesterday 18:00' --project finance", "duly report --to office")
def report(
    since: Annotated[str | None, option("--since TIME", "The report's start time. By default a day ago.")] = None,
    project: Annotated[str | None, option("--project NAME", "Only this project.")] = None,
    to: Annotated[str | None, option("--to CHANNEL", "Also send it to this channel.")] = None,
    everything: Annotated[bool, option("--all", "List every finding, even if they fill more than one screen.")] = False,
) -> None:
    """Report what ran and what did not. Exit with 1 if someone must act."""
    from duly.transitions.report import text

    reports = services.reports
    found = (
        reports.send_report(to, since=since, project=project) if to else reports.report(since=since, project=project)
    )
    if (store := services.context.store).was_read_as_empty:
        raise Refused(f"There is no store at {store.place}, so there is nothing to report on.")
    if not printed_json(found):
        span = f" From {format_instant(found.since, short=True)} to {format_instant(found.until, short=True)}."
        say(state("ok" if found.ok else "error", found.headline), Styled(span, "dim"))
        lines = text.body(found.needs_attention, found.warnings, found.overruled, everything=everything)
        for line in [*lines, *([""] if lines else []), text.counts_line(found.counts, complete=found.counts_complete)]:
            say(line)
    if to:
        _deliver(to)
    if not found.ok:
        raise typer.Exit(1)


def _deliver(channel: str) -> None:
    """Send from this process, as the report may be about there being no node."""
    from duly.engine.maintenance.alert_sender import AlertSender

    AlertSender(services.context.store, services.context.settings).flush()
    reports = [
        each for each in services.alerts.alerts(undelivered=True) if (each.kind, each.channel) == ("report", channel)
    ]
    if error := next((each.error for each in reports if each.error), None):
        raise Refused(f"A report has not reached {channel}: {error} `duly alerts --undelivered` lists it.")
    note(f"The report {'is on its way' if reports else 'was sent'} to {channel}.")
