"""What a command keeps in Typer's context: shared flags, confirmation, and the warning that no node serves."""

from typing import Any

import typer

from duly.cli.output.terminal import has_keyboard, plain, warn
from duly.cli.services import Services
from duly.errors import DulyError, Refused


def remember(ctx: typer.Context, param: typer.CallbackParam, value: Any) -> Any:
    """Keep a flag in `meta`, which the whole command line shares: it counts wherever it stands, and the last wins."""
    if value is not None:
        ctx.meta[f"duly.{param.name}"] = value
    return value


def confirm(ctx: typer.Context, loss: str) -> None:
    """Ask before something is lost for good. `loss` is a sentence that says what."""
    if ctx.meta.get("duly.yes"):
        return
    if not has_keyboard():
        raise Refused(f"{loss} Nothing was changed. Pass --yes if that is meant.")
    if not typer.confirm(f"{plain(loss)} Go on?", err=True):
        raise Refused("Nothing was changed.")


def needs_no_node(ctx: typer.Context) -> None:
    """Skip the warning about missing nodes, for a command that this time only reads or does the work itself."""
    ctx.meta["duly.needs_no_node"] = True


def warn_if_unserved(ctx: typer.Context) -> None:
    """Warn if no live node would act on the change."""
    if ctx.meta.get("duly.needs_no_node"):
        return
    from duly.model.passwords import hide_passwords

    services = Services(ctx)
    try:
        roles = services.nodes.live_roles()
    except DulyError:  # the change is committed, and must not be reported as failed
        return
    store = hide_passwords(services.context.settings.database_url or "")
    if not roles & {"scheduler", "worker"}:
        warn(f"No node serves {store}, so nothing will run. Start one with `duly serve`.")
    elif "worker" not in roles:
        warn(f"No worker serves {store}, so runs will wait. Start one with `duly serve --roles worker`.")
    elif "scheduler" not in roles:
        warn(f"No scheduler serves {store}, so nothing will come due. Start one with `duly serve --roles scheduler`.")
