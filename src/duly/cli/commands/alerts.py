"""The commands `alerts` and `channel`."""

from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.common import Changing, Commands, Writing
from duly.cli.context import services, usage_error
from duly.cli.options import Limit, argument, names_of, option, task_names
from duly.cli.output.format import Clock, joined, with_aside
from duly.cli.output.tables import Cell, show_list
from duly.cli.output.terminal import printed_json, say, show_result, state
from duly.text import plural

if TYPE_CHECKING:
    from duly.service.alerts import AlertView

commands = Commands()

Ids = Annotated[list[int] | None, argument("ID...", "The alerts' ids, as `duly alerts` shows them.")]
Everything = Annotated[bool, option("--all", "Every alert that could not be delivered.")]


@commands.group("duly alerts --undelivered", "duly alerts resend --all")
def alerts(
    task: Annotated[str | None, option("--task TASK", "Only this task's alerts.", task_names)] = None,
    undelivered: Annotated[
        bool, option("--undelivered", "Only alerts whose delivery is still being retried, or has failed.")
    ] = False,
    limit: Limit = 50,
) -> None:
    """List alerts and their delivery, or send them again."""
    found = services.alerts.alerts(task, undelivered=undelivered, limit=limit)
    empty = "No alert is undelivered." if undelivered else "No alert has been raised."
    show_list(found, _row, empty, fold=("error", "subject", "channel"))


@alerts.add("duly alerts resend 7", "duly alerts resend --all", kind=Changing)
def resend(ids: Ids = None, everything: Everything = False) -> None:
    """Try undelivered alerts again now."""
    _check_choice(ids, everything)
    changed = services.alerts.resend_alerts(*ids or (), all=everything)
    show_result(changed, f"Queued {plural(len(changed), 'alert')}.")


@alerts.add("duly alerts dismiss 7", kind=Writing)
def dismiss(ids: Ids = None, everything: Everything = False) -> None:
    """Stop retrying undelivered alerts. They stay in the list."""
    _check_choice(ids, everything)
    changed = services.alerts.dismiss_alerts(*ids or (), all=everything)
    show_result(changed, f"Dismissed {plural(len(changed), 'alert')}.")


@commands.group("duly channel", "duly channel test ops")
def channel() -> None:
    """List the channels that alerts go to, or test one."""
    # Not their URLs, which may hold a token in any part.
    found = [
        {"name": each.name, "ways": [way for way, value in each.definition.items() if value], "source": each.source}
        for each in services.tasks.definitions("channel")
    ]
    empty = "There is no channel, so nobody is notified of a failure. Define one under `channels:` in a task file."
    show_list(found, lambda each, _: {"name": str(each["name"]), "ways": ", ".join(each["ways"])}, empty)


@channel.add("duly channel test ops", kind=Writing)
def test(name: Annotated[str, argument("NAME", "The channel's name.", names_of("channel"))]) -> None:
    """Send a real message, and report the server's answer."""
    trial = services.alerts.test_channel(name)
    if not printed_json(trial):
        for each in trial.answers:
            say(f"{trial.channel} by {each.via}: ", state("delivered" if each.ok else "failed"), f". {each.answer}")
    if not trial.ok:
        raise typer.Exit(1)


def _check_choice(ids: list[int] | None, everything: bool) -> None:
    if bool(ids) == everything:
        usage_error("Give the ids of alerts, or --all: one of the two.")


def _row(alert: "AlertView", clock: Clock) -> dict[str, Cell]:
    tries = f"after {plural(alert.tries, 'try', 'tries')}" if alert.tries else None
    again = f"next at {clock(alert.next_try_at)}" if alert.state == "pending" and alert.next_try_at else None
    return {
        "id": alert.id,
        "raised": clock(alert.at),
        "task": alert.task,
        "kind": alert.kind,
        "delivery": state(alert.state, alert.state.replace("_", " ")),
        "channel": with_aside(alert.channel, alert.via),
        "subject": alert.subject,
        "error": alert.error and f"{alert.error} ({joined(tries, again)})",
    }
