"""`user` and `token`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.common import Commands, Writing
from duly.cli.context import confirm, service
from duly.cli.options import AsJson, words
from duly.cli.output.format import Clock, moment
from duly.cli.output.tables import table
from duly.cli.output.terminal import has_keyboard, note, say, show_json
from duly.errors import Refused

if TYPE_CHECKING:
    from duly.service.auth.accounts import TokenView, UserView

commands = Commands()

_ROLE = typer.Option(
    "--role",
    metavar="ROLE",
    help="viewer, operator (run, pause, cancel), editor or admin.",
    autocompletion=words("viewer", "operator", "editor", "admin"),
)
User = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]
Token = Annotated[
    str, typer.Argument(metavar="NAME", help="The token's name, such as that of the script that uses it.")
]
Projects = Annotated[
    list[str] | None,
    typer.Option("--project", metavar="NAME", help="Limit access to this project. May be repeated; '*' means all."),
]


@commands.group("duly user", "duly user create ada --role admin", has_default=True)
def user(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List and manage who may sign in to the console."""
    if not ctx.invoked_subcommand:
        list_users(ctx, as_json)


@user.add("duly user list", name="list")
def list_users(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the users."""
    from duly.service.auth.accounts import AccountService

    users = service(ctx, AccountService).users()
    if as_json:
        show_json(users)
        return
    if not users:
        note("There is no user yet. Add one with `duly user create NAME --role admin`.")
    clock = Clock()
    table(
        {"name": each.name, "role": each.role, "projects": _scope(each), "last login": clock(each.last_login_at)}
        for each in users
    )


@user.add("duly user create ada --role admin", "duly user create bo --project finance < password.txt", kind=Writing)
def create(
    ctx: typer.Context,
    name: User,
    role: Annotated[str, _ROLE] = "viewer",
    projects: Projects = None,
    as_json: AsJson = False,
) -> None:
    """Add a user.

    The password is asked for, or read from standard input.
    """
    from duly.service.auth.accounts import AccountService

    _report(
        "Added",
        service(ctx, AccountService).create_user(name, _password(), role=role, projects=projects or None),
        as_json,
    )


@user.add("duly user update bo --role operator", "duly user update bo --password", kind=Writing)
def update(
    ctx: typer.Context,
    name: User,
    role: Annotated[str | None, _ROLE] = None,
    projects: Projects = None,
    password: Annotated[
        bool, typer.Option("--password", help="Ask for a new password, or read it from standard input.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Change a user's role, projects or password."""
    from duly.service.auth.accounts import AccountService

    if not (role or projects or password):
        ctx.fail("Say what to change: --role, --project or --password.")
    new = _password() if password else None
    _report(
        "Changed",
        service(ctx, AccountService).update_user(name, password=new, role=role, projects=projects or None),
        as_json,
    )


@user.add("duly user delete bo", kind=Writing)
def delete(ctx: typer.Context, name: User, as_json: AsJson = False) -> None:
    """Remove a user, and end their sessions."""
    from duly.service.auth.accounts import AccountService

    accounts = service(ctx, AccountService)
    known = accounts.update_user(name)  # changes nothing; a wrong name is refused before the question
    confirm(ctx, f"This removes the user {known.name} for good.")
    _report("Removed", accounts.delete_user(name), as_json)


@commands.group("duly token", "duly token create ci --role operator", has_default=True)
def token(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List and manage the API's bearer tokens."""
    if not ctx.invoked_subcommand:
        list_tokens(ctx, as_json)


@token.add("duly token list", name="list")
def list_tokens(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the tokens, without their secrets."""
    from duly.service.auth.accounts import AccountService

    tokens = service(ctx, AccountService).tokens()
    if as_json:
        show_json(tokens)
        return
    if not tokens:
        note("There is no token yet. Make one with `duly token create NAME --role ROLE`.")
    clock = Clock()
    rows = (
        {
            "name": each.name,
            "role": each.role,
            "projects": _scope(each),
            "created": clock(each.created_at),
            "by": each.created_by,
            "expires": clock(each.expires_at),
        }
        for each in tokens
    )
    table(rows, fold=("by", "created", "projects"))


@token.add("duly token create ci --role operator --expires-in 90d", name="create", kind=Writing)
def create_token(
    ctx: typer.Context,
    name: Token,
    role: Annotated[str, _ROLE] = "viewer",
    projects: Projects = None,
    expires_in: Annotated[str | None, typer.Option(metavar="LENGTH", help="By default it lasts until revoked.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a token, and print it alone on standard output, this once."""
    from duly.service.auth.accounts import AccountService

    made = service(ctx, AccountService).create_token(name, role=role, projects=projects or None, expires_in=expires_in)
    if as_json:
        show_json(made)
    else:
        say(made.secret)
    until = f", until {moment(made.expires_at)}" if made.expires_at else ""
    note(f"The token {made.name} is {made.role} of {_scope(made)}{until}. Keep it now: it cannot be shown again.")


@token.add("duly token revoke ci", kind=Writing)
def revoke(ctx: typer.Context, name: Token, as_json: AsJson = False) -> None:
    """Have every node refuse a token from now on."""
    from duly.service.auth.accounts import AccountService

    _report("Revoked", service(ctx, AccountService).revoke_token(name), as_json)


def _password() -> str:
    """Never from a flag, which other users of the machine could read."""
    if has_keyboard():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    if password := sys.stdin.readline().rstrip("\r\n"):
        return password
    raise Refused("There is no terminal to ask for the password. Pass it as one line on standard input.")


def _scope(account: "UserView | TokenView") -> str:
    return ", ".join(account.projects or ()) or "all projects"


def _report(done: str, account: "UserView | TokenView", as_json: bool) -> None:
    if as_json:
        show_json(account)
    else:
        say(f"{done} {account.name}, {account.role} of {_scope(account)}.")
