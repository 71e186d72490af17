"""The commands `alerts` and `channel`."""

from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.common import Changing, Commands, Writing
from duly.cli.options import AsJson, Limit, names_of, task_names
from duly.cli.output.format import Clock, joined
from duly.cli.output.tables import Cell, show_list
from duly.cli.output.terminal import say, show_json, show_result, state
from duly.cli.services import Services
from duly.text import plural

if TYPE_CHECKING:
    from duly.service.alerts import AlertView

commands = Commands()

Ids = Annotated[list[int] | None, typer.Argument(metavar="ID...", help="The alerts' ids, as `duly alerts` shows them.")]
Everything = Annotated[bool, typer.Option("--all", help="Every alert whose delivery has gone wrong.")]


@commands.group("duly alerts --undelivered", "duly alerts resend --all", has_default=True)
def alerts(
    ctx: typer.Context,
    task: Annotated[
        str | None, typer.Option("--task", metavar="TASK", help="Only this task's.", autocompletion=task_names)
    ] = None,
    undelivered: Annotated[
        bool, typer.Option("--undelivered", help="Only those that are still being tried, or were given up.")
    ] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List alerts and their delivery, or send them again."""
    if ctx.invoked_subcommand:
        return
    found = Services(ctx).alerts.alerts(task, undelivered=undelivered, limit=limit)
    empty = "No alert is undelivered." if undelivered else "No alert has been raised."
    show_list(found, as_json, _row, empty, fold=("error", "subject", "channel"))


@alerts.add("duly alerts resend 7", "duly alerts resend --all", kind=Changing)
def resend(ctx: typer.Context, ids: Ids = None, everything: Everything = False, as_json: AsJson = False) -> None:
    """Try undelivered alerts again now."""
    _check_choice(ctx, ids, everything)
    changed = Services(ctx).alerts.resend_alerts(*ids or (), all=everything)
    show_result(changed, as_json, f"Queued {plural(len(changed), 'alert')}.")


@alerts.add("duly alerts dismiss 7", kind=Writing)
def dismiss(ctx: typer.Context, ids: Ids = None, everything: Everything = False, as_json: AsJson = False) -> None:
    """Stop trying undelivered alerts. They stay in the list."""
    _check_choice(ctx, ids, everything)
    changed = Services(ctx).alerts.dismiss_alerts(*ids or (), all=everything)
    show_result(changed, as_json, f"Dismissed {plural(len(changed), 'alert')}.")


@commands.group("duly channel", "duly channel test ops", has_default=True)
def channel(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the channels that alerts go to, or test one."""
    if ctx.invoked_subcommand:
        return
    # Not their URLs, which may hold a token in any part.
    found = [
        {"name": each.name, "ways": [way for way, value in each.definition.items() if value], "source": each.source}
        for each in Services(ctx).tasks.definitions("channel")
    ]
    empty = "There is no channel, so nobody is told of a failure. Define one under `channels:` in a task file."
    show_list(found, as_json, lambda each, _: {"name": str(each["name"]), "ways": ", ".join(each["ways"])}, empty)


@channel.add("duly channel test ops", kind=Writing)
def test(
    ctx: typer.Context,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The channel's name.", autocompletion=names_of("channel"))
    ],
    as_json: AsJson = False,
) -> None:
    """Send a real message, and report the server's answer."""
    trial = Services(ctx).alerts.test_channel(name)
    if as_json:
        show_json(trial)
    else:
        for each in trial.answers:
            say(f"{trial.channel} by {each.via}: ", state("delivered" if each.ok else "failed"), f". {each.answer}")
    if not trial.ok:
        raise typer.Exit(1)


def _check_choice(ctx: typer.Context, ids: list[int] | None, everything: bool) -> None:
    if bool(ids) == everything:
        ctx.fail("Give the ids of alerts, or --all: one of the two.")


def _row(alert: "AlertView", clock: Clock) -> dict[str, Cell]:
    tries = f"after {plural(alert.tries, 'try', 'tries')}" if alert.tries else None
    again = f"next at {clock(alert.next_try_at)}" if alert.state == "pending" and alert.next_try_at else None
    return {
        "id": alert.id,
        "raised": clock(alert.at),
        "task": alert.task,
        "kind": alert.kind,
        "delivery": state(alert.state, alert.state.replace("_", " ")),
        "channel": joined(alert.channel, alert.via and f"({alert.via})", by=" "),
        "subject": alert.subject,
        "error": alert.error and f"{alert.error} ({joined(tries, again)})",
    }
