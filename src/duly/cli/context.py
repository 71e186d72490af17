"""From a command's flags to the one part of the service that it needs."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from duly.cli.output.terminal import has_keyboard, plain, warn
from duly.errors import DulyError, Refused

if TYPE_CHECKING:
    from duly.service.context import ServiceContext

Topic = TypeVar("Topic")


def remember(ctx: typer.Context, param: typer.CallbackParam, value: Any) -> Any:
    """`meta` is shared along the command line, so a flag counts wherever it stands, and the last one wins."""
    if value is not None:
        ctx.meta[f"duly.{param.name}"] = value
    return value


def store_flags(ctx: typer.Context) -> dict[str, Any]:
    return {name: ctx.meta.get(f"duly.{name}") for name in ("database_url", "db_schema")}


def service(ctx: typer.Context, topic: Callable[["ServiceContext"], Topic]) -> Topic:
    if "duly.store" not in ctx.meta:
        from duly.app.settings import load_settings, open_store
        from duly.service.context import ServiceContext

        settings = load_settings(**store_flags(ctx))
        store = open_store(settings)
        ctx.meta["duly.store"] = ServiceContext(store, settings)
        ctx.find_root().call_on_close(store.close)
    return topic(ctx.meta["duly.store"])


def confirm(ctx: typer.Context, loss: str) -> None:
    """Ask before something is lost for good. `loss` is a sentence that says what."""
    if ctx.meta.get("duly.yes"):
        return
    if not has_keyboard():
        raise Refused(f"{loss} Nothing was changed. Pass --yes if that is meant.")
    if not typer.confirm(f"{plain(loss)} Go on?", err=True):
        raise Refused("Nothing was changed.")


def needs_no_node(ctx: typer.Context) -> None:
    """For a changing command that, this time, only looks or does the work itself."""
    ctx.meta["duly.needs_no_node"] = True


def warn_if_unserved(ctx: typer.Context) -> None:
    if ctx.meta.get("duly.needs_no_node"):
        return
    from duly.model.passwords import hide_passwords
    from duly.service.admin.nodes import NodeService

    nodes = service(ctx, NodeService)
    try:
        roles = nodes.live_roles()
    except DulyError:  # the change is committed, and must not be reported as failed
        return
    store = hide_passwords(nodes.ctx.settings.database_url or "")
    if not roles & {"scheduler", "worker"}:
        warn(f"No node serves {store}, so nothing will run. Start one with `duly serve`.")
    elif "worker" not in roles:
        warn(f"No worker serves {store}, so runs will wait. Start one with `duly serve --roles worker`.")
    elif "scheduler" not in roles:
        warn(f"No scheduler serves {store}, so nothing will come due. Start one with `duly serve --roles scheduler`.")
