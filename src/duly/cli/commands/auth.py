"""The commands `user` and `token`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from duly.cli.common import Commands, Writing
from duly.cli.context import creates_store, services, usage_error
from duly.cli.options import argument, option, words
from duly.cli.output.format import Clock
from duly.cli.output.tables import Cell, show_list
from duly.cli.output.terminal import confirm, has_keyboard, note, show_result
from duly.errors import Refused
from duly.model.permissions import ACCESS_ROLES, describe_access
from duly.text import format_instant

if TYPE_CHECKING:
    from duly.service.auth.accounts import TokenView, UserView

commands = Commands()

_ROLE = option("--role ROLE", "viewer, starter, operator, editor or admin.", words(*ACCESS_ROLES))
User = Annotated[str, argument("NAME", "The user's name.")]
Token = Annotated[str, argument("NAME", "The token's name, such as the name of the script that uses it.")]
Projects = Annotated[
    list[str] | None, option("--project NAME", "Limit access to this project. May be repeated; '*' means all.")
]
Tasks = Annotated[
    list[str] | None, option("--task NAME", "Limit access to this task, plus any --project. May be repeated.")
]


@commands.group("duly user", "duly user create ada --role admin")
def user() -> None:
    """List and manage who may sign in to the console."""
    list_users()


@user.add("duly user list", name="list")
def list_users() -> None:
    """List the users."""
    empty = "There is no user yet. Add one with `duly user create NAME --role admin`."
    show_list(services.accounts.users(), _user_row, empty)


@user.add(
    "duly user create ada --role admin",
    "duly user create desk --role starter --task reset",
    "duly user create bo --project finance < password.txt",
    kind=Writing,
)
def create(name: User, role: Annotated[str, _ROLE] = "viewer", projects: Projects = None, tasks: Tasks = None) -> None:
    """Add a user.

    The command asks for the password, or reads it from standard input.
    """
    creates_store()
    view = services.accounts.create_user(name, _password(), role=role, projects=projects or None, tasks=tasks or None)
    _report("Added", view)


@user.add("duly user update bo --role operator", "duly user update bo --password", kind=Writing)
def update(
    name: User,
    role: Annotated[str | None, _ROLE] = None,
    projects: Projects = None,
    tasks: Tasks = None,
    password: Annotated[bool, option("--password", "Ask for a new password, or read it from standard input.")] = False,
) -> None:
    """Change a user's role, projects, tasks or password."""
    if not (role or projects or tasks or password):
        usage_error("Say what to change: --role, --project, --task or --password.")
    new = _password() if password else None
    view = services.accounts.update_user(name, password=new, role=role, projects=projects or None, tasks=tasks or None)
    _report("Changed", view)


@user.add("duly user delete bo", kind=Writing)
def delete(name: User) -> None:
    """Remove a user, and end their sessions."""
    accounts = services.accounts
    known = accounts.update_user(name)  # changes nothing; a wrong name is refused before the question
    confirm(f"This removes the user {known.name} permanently.")
    _report("Removed", accounts.delete_user(name))


@commands.group("duly token", "duly token create ci --role operator")
def token() -> None:
    """List and manage the API's bearer tokens."""
    list_tokens()


@token.add("duly token list", name="list")
def list_tokens() -> None:
    """List the tokens, without their secrets."""
    empty = "There is no token yet. Make one with `duly token create NAME --role ROLE`."
    show_list(services.accounts.tokens(), _token_row, empty, fold=("by", "created", "projects"))


@token.add("duly token create ci --role operator --expires-in 90d", name="create", kind=Writing)
def create_token(
    name: Token,
    role: Annotated[str, _ROLE] = "viewer",
    projects: Projects = None,
    tasks: Tasks = None,
    expires_in: Annotated[
        str | None, option("--expires-in LENGTH", "How long the token is valid. By default until it is revoked.")
    ] = None,
) -> None:
    """Create a token, and print it on standard output. It is shown only once."""
    creates_store()
    made = services.accounts.create_token(
        name, role=role, projects=projects or None, tasks=tasks or None, expires_in=expires_in
    )
    show_result(made, made.secret)
    until = f", until {format_instant(made.expires_at)}" if made.expires_at else ""
    note(f"The token {made.name} is {made.role} of {_scope(made)}{until}. Keep it now: it cannot be shown again.")


@token.add("duly token revoke ci", kind=Writing)
def revoke(name: Token) -> None:
    """Revoke a token, so that every node refuses it."""
    _report("Revoked", services.accounts.revoke_token(name))


def _password() -> str:
    """Prompt for a password, or read it from standard input. Other users of the machine could read a flag."""
    if has_keyboard():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    if password := sys.stdin.readline().rstrip("\r\n"):
        return password
    raise Refused("There is no terminal to ask for the password. Pass it as one line on standard input.")


def _user_row(user: "UserView", clock: Clock) -> dict[str, Cell]:
    return {"name": user.name, "role": user.role, "projects": _scope(user), "last login": clock(user.last_login_at)}


def _token_row(token: "TokenView", clock: Clock) -> dict[str, Cell]:
    return {
        "name": token.name,
        "role": token.role,
        "projects": _scope(token),
        "created": clock(token.created_at),
        "by": token.created_by,
        "expires": clock(token.expires_at),
    }


def _scope(account: "UserView | TokenView") -> str:
    return describe_access(account.projects, account.tasks)


def _report(done: str, account: "UserView | TokenView") -> None:
    show_result(account, f"{done} {account.name}, {account.role} of {_scope(account)}.")
