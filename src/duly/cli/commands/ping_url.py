"""The command `ping-url`."""

from typing import Annotated

from duly.cli.common import Commands, Writing
from duly.cli.context import services
from duly.cli.options import Task, option
from duly.cli.output.terminal import note, show_result

commands = Commands()


@commands.add("duly ping-url far-cron", "duly ping-url far-cron --renew", name="ping-url", kind=Writing)
def ping_url(
    task: Task, renew: Annotated[bool, option("--renew", "Make a new URL. The old one stops working.")] = False
) -> None:
    """Print an external task's ping URL. It is shown only once."""
    made = services.pings.ping_url(task, renew=renew)
    show_result(made, made.url)
    note(f"{'The old URL no longer works. ' * made.renewed}Keep this one now: it cannot be shown again.")
