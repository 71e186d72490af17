"""The command classes: the shared flags, and a plain `--help` with headings and examples."""

from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup

from duly.cli.context import current, remember, services, shared_flag
from duly.cli.options import option
from duly.cli.output.terminal import warn
from duly.errors import DulyError

Function = TypeVar("Function", bound=Callable[..., None])


def examples(*lines: str) -> str:
    return "\n".join(["Examples:" if lines[1:] else "Example:", *(f"  {line}" for line in lines)])


def _shared_option(usage: str, text: str) -> Any:
    return option(usage, text, callback=remember, expose_value=False)


def _shared_options(
    as_json: Annotated[bool, _shared_option("--json", "Print JSON, and nothing else on standard output.")] = False,
    yes: Annotated[bool, _shared_option("--yes -y", "Answer any question with yes.")] = False,
    database_url: Annotated[
        str | None,
        _shared_option("--db URL", "The store. By default DULY_DATABASE_URL, or a file in your data folder."),
    ] = None,
    db_schema: Annotated[
        str | None, _shared_option("--db-schema NAME", "The PostgreSQL schema that holds Duly's tables.")
    ] = None,
) -> None:
    """Never called: Typer builds the options from this signature."""


_template = typer.Typer(add_completion=False)
_template.command()(_shared_options)
_JSON, _YES, *_STORE_OPTIONS = typer.main.get_command(_template).params


class _Base:
    """What commands and groups have in common: the store's flags, the current context and the help page."""

    flags: tuple[Any, ...] = ()
    params: list[Any]
    epilog: str | None

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.params += [*self.flags, *_STORE_OPTIONS]

    def invoke(self, ctx: Any) -> Any:
        current.set(ctx)
        return super().invoke(ctx)  # type: ignore[misc]  # Typer's class comes next

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        commands = getattr(self, "commands", {})
        for name, command in commands.items():
            panel = command.rich_help_panel if isinstance(command.rich_help_panel, str) else "Commands"
            sections[panel].append((name.ljust(max(map(len, commands))), command.help.partition("\n")[0]))
        for param in sorted(ctx.command.get_params(ctx), key=lambda param: param.param_type_name):
            if param.param_type_name == "argument":
                sections["Arguments"].append((param.metavar, param.help))
            elif record := param.get_help_record(ctx):
                shown = not param.is_flag and not param.required and param.default is not None
                sections["Options"].append((record[0], param.help + f" By default {param.default}." * shown))
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        formatter.write(f"\n{self.epilog}\n")


class Group(_Base, TyperGroup):
    """A group of commands."""


class _Listing(Group):
    """A group whose name alone is a command that lists things."""

    flags = (_JSON,)


class Command(_Base, TyperCommand):
    """A command that takes no shared flags but the store's."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [param for param in self.params if param.param_type_name == "argument"]
        return ["[OPTIONS]", *(param.metavar if param.required else f"[{param.metavar}]" for param in arguments)]


class Serving(Command):
    """A command that runs a node. It takes `--yes`, and has no result to print as JSON."""

    flags = (_YES,)


class Reading(Command):
    """A command that shows something, and so takes `--json`."""

    flags = (_JSON,)


class Writing(Command):
    """A command that changes something, and so takes `--yes` too."""

    flags = (_JSON, _YES)


class Changing(Writing):
    """A command whose change a node acts on. It warns if no node serves the store."""

    def invoke(self, ctx: Any) -> Any:
        super().invoke(ctx)
        if not ctx.params.get("dry_run") and not shared_flag("needs_no_node"):
            _warn_if_unserved()


def _warn_if_unserved() -> None:
    from duly.model.secrets import hide_password

    try:
        roles = services.nodes.live_roles()
    except DulyError:  # the change is committed, and must not be reported as failed
        return
    store = hide_password(services.context.settings.database_url or "")
    if not roles & {"scheduler", "worker"}:
        warn(f"No node serves {store}, so nothing will run. Start one with `duly serve`.")
    elif "worker" not in roles:
        warn(f"No worker serves {store}, so runs will wait. Start one with `duly serve --roles worker`.")
    elif "scheduler" not in roles:
        warn(f"No scheduler serves {store}, so nothing will come due. Start one with `duly serve --roles scheduler`.")


class Commands:
    """The commands of one file. A function's name is the command's, less a trailing underscore."""

    def __init__(self) -> None:
        self._typer = typer.Typer()

    def add(self, *lines: str, name: str = "", kind: type[Command] = Reading) -> Callable[[Function], Function]:
        """Register a function as a command. `lines` are the examples for `--help`."""
        return lambda body: self._typer.command(name or _name(body), cls=kind, epilog=examples(*lines))(body)

    def group(self, *lines: str, has_default: bool = True) -> Callable[[Callable[..., None]], "Commands"]:
        """Turn a function into a group of commands. With `has_default`, it runs when no subcommand is named."""

        def register(function: Callable[..., None]) -> Commands:
            @wraps(function)
            def default(**params: Any) -> None:
                if not current.get().invoked_subcommand:
                    function(**params)

            group, kind = Commands(), _Listing if has_default else Group
            group._typer.callback(
                cls=kind, epilog=examples(*lines), invoke_without_command=has_default, no_args_is_help=not has_default
            )(default)
            self._typer.add_typer(group._typer, name=_name(function))
            return group

        return register

    def __contains__(self, name: str) -> bool:
        return any(each.name == name for each in self._registered())

    def _registered(self) -> list[Any]:
        return [*self._typer.registered_commands, *self._typer.registered_groups]

    def join(self, app: typer.Typer, panel: str) -> None:
        """Add these commands to the application, under a heading of its `--help`."""
        for each in self._registered():
            each.rich_help_panel = panel
        app.add_typer(self._typer)


def _name(function: Callable[..., None]) -> str:
    return function.__name__.removesuffix("_")
