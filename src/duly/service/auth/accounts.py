"""Managing users and tokens."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from duly.errors import BadValue, Forbidden, NotFound, Refused
from duly.model.permissions import ACCESS_ROLES, AccessRole, describe_access
from duly.model.validation.names import clean_name, did_you_mean
from duly.service.auth.credentials import digest, hash_password, name_subject, new_secret
from duly.service.context import TopicService, one_of, storable
from duly.service.transactions import retried
from duly.service.views import Instant, View
from duly.store.auth import accounts, sessions
from duly.store.definitions.tasks import names as task_names
from duly.store.tables.auth import TokenRecord, UserRecord
from duly.store.transaction import Tx
from duly.timing.durations import parse_duration

ALL_PROJECTS = "*"
Account = TypeVar("Account", UserRecord, TokenRecord)
_LONGEST_LIFETIME = timedelta(days=36_500)


class UserView(View):
    """A person who can sign in to the console."""

    name: str
    role: AccessRole
    projects: list[str] | None
    """None means all of them."""
    tasks: list[str] | None = None
    """Those that it reaches besides its projects."""
    created_at: Instant
    last_login_at: Instant | None


class TokenView(View):
    """A bearer token for the API, without its secret."""

    name: str
    role: AccessRole
    projects: list[str] | None
    """None means all of them."""
    tasks: list[str] | None = None
    """Those that it reaches besides its projects."""
    created_by: str
    created_at: Instant
    expires_at: Instant | None
    expired: bool = False


class NewToken(TokenView):
    """A token that was just created, with its secret."""

    secret: str
    """Shown this once. The store keeps only its hash."""


class AccountService(TopicService):
    """Manages users and tokens. An admin who is limited sees only the accounts within their own limits."""

    def users(self) -> list[UserView]:
        """List the people who can sign in to the console."""
        with self.ctx.read("admin") as tx:
            return [UserView.of(row) for row in self._manageable(tx, accounts.all_users(tx))]

    def show_user(self, name: str) -> UserView:
        with self.ctx.read("admin") as tx:
            return UserView.of(self.user_record(tx, name))

    @retried
    def create_user(
        self,
        name: str,
        password: str,
        *,
        role: str = "viewer",
        projects: Collection[str] | None = None,
        tasks: Collection[str] | None = None,
    ) -> UserView:
        """Add a user, with access to everything unless some projects or tasks are named."""
        self.ctx.actor.require("admin")
        name, role = clean_name(name), _role(role)
        password_hash = hash_password(password)
        with self.ctx.write("admin") as tx:
            tx.lock("accounts")
            return self.add_user(tx, name, password_hash, {"role": role, **self._grant(tx, projects, tasks)})

    @retried
    def update_user(
        self,
        name: str,
        *,
        password: str | None = None,
        role: str | None = None,
        projects: Collection[str] | None = None,
        tasks: Collection[str] | None = None,
    ) -> UserView:
        """Change what is given; `projects="*"` means all. A new password signs the user out everywhere.

        `tasks` limits a user who had access to everything to those tasks.
        """
        self.ctx.actor.require("admin")
        changes: dict[str, Any] = {}
        if role is not None:
            changes["role"] = _role(role)
        if password is not None:
            changes["password_hash"] = hash_password(password)
        with self.ctx.write("admin") as tx:
            tx.lock("accounts")
            before = self.user_record(tx, name)
            if projects is not None or tasks is not None:
                changes |= self._grant(tx, projects, tasks, before)
            if not changes:
                return UserView.of(before)
            accounts.change_user(tx, before.name, **changes)
            after = self.user_record(tx, name)
            _require_an_admin_left(tx, before)
            if password is not None:
                sessions.end_all(tx, before.name)
                sessions.forget_tries(tx, name_subject(before.name))
            self._audit_account(tx, "update", "user", after, ", new password" if password is not None else "")
            return UserView.of(after)

    @retried
    def delete_user(self, name: str) -> UserView:
        """Remove a user, and end their sessions. Tokens that they created stay."""
        with self.ctx.write("admin") as tx:
            tx.lock("accounts")
            row = self.user_record(tx, name)
            accounts.remove_user(tx, row.name)
            _require_an_admin_left(tx, row)
            sessions.end_all(tx, row.name)
            self._audit_account(tx, "delete", "user", row)
            return UserView.of(row)

    def tokens(self) -> list[TokenView]:
        """List the bearer tokens, without their secrets."""
        with self.ctx.read("admin") as tx:
            return [
                TokenView.of(row, expired=bool(row.expires_at and row.expires_at <= tx.now))
                for row in self._manageable(tx, accounts.all_tokens(tx))
            ]

    @retried
    def create_token(
        self,
        name: str,
        *,
        role: str = "viewer",
        projects: Collection[str] | None = None,
        expires_in: timedelta | str | None = None,
        tasks: Collection[str] | None = None,
    ) -> NewToken:
        """Make a bearer token for the API. Its `secret` cannot be read again."""
        self.ctx.actor.require("admin")
        name, role = clean_name(name), _role(role)
        lifetime, secret = _lifetime(expires_in), f"duly_{new_secret()}"
        with self.ctx.write("admin") as tx:
            tx.lock("accounts")
            grant = {"role": role, **self._grant(tx, projects, tasks)}
            if accounts.token(tx, name):
                raise Refused(f"There is already a token {name!r}. Revoke it first, or choose another name.")
            expires_at = lifetime and tx.now + lifetime
            accounts.add_token(
                tx, name=name, digest=digest(secret), created_by=self.ctx.actor.name, expires_at=expires_at, **grant
            )
            row = self.token_record(tx, name)
            self._audit_account(tx, "create", "token", row)
            return NewToken.of(row, secret=secret)

    @retried
    def revoke_token(self, name: str) -> TokenView:
        """Revoke a token. From now on, every node refuses it."""
        with self.ctx.write("admin") as tx:
            tx.lock("accounts")
            row = self.token_record(tx, name)
            accounts.remove_token(tx, row.name)
            self._audit_account(tx, "revoke", "token", row)
            return TokenView.of(row)

    def add_user(self, tx: Tx, name: str, password_hash: str, grant: dict[str, Any]) -> UserView:
        """Insert a user. The caller holds the lock on accounts."""
        if accounts.user(tx, name):
            raise Refused(f"There is already a user {name!r}. Change that one, or choose another name.")
        accounts.add_user(tx, name, password_hash=password_hash, **grant)
        sessions.drop_setup_codes(tx)
        row = self.user_record(tx, name)
        self._audit_account(tx, "create", "user", row)
        return UserView.of(row)

    def user_record(self, tx: Tx, name: str) -> UserRecord:
        row = accounts.user(tx, storable(name.strip(), "The user's name"))
        if row is None or not self._manageable(tx, [row]):
            raise _no_such("user", name, self._manageable(tx, accounts.all_users(tx)))
        return row

    def token_record(self, tx: Tx, name: str) -> TokenRecord:
        row = accounts.token(tx, storable(name.strip(), "The token's name"))
        if row is None or not self._manageable(tx, [row]):
            raise _no_such("token", name, self._manageable(tx, accounts.all_tokens(tx)))
        return row

    def _manageable(self, tx: Tx, rows: Sequence[Account]) -> list[Account]:
        if (own := self.ctx.actor.projects) is None:
            return list(rows)
        seen = set(task_names(tx, self.ctx.actor.visibility))
        limited = [row for row in rows if row.projects is not None and own.issuperset(row.projects)]
        return [row for row in limited if seen.issuperset(row.tasks or ())]

    def _grant(
        self, tx: Tx, projects: Collection[str] | None, tasks: Collection[str] | None, before: UserRecord | None = None
    ) -> dict[str, list[str] | None]:
        """Check that the caller may give this access, and return its columns. What is not given stays as `before`."""
        projects, tasks = _listed(projects), _listed(tasks)
        if projects == [ALL_PROJECTS] and tasks:
            raise BadValue("Access to all projects includes every task. Leave out the tasks, or the projects.")
        if before is None and projects is None and tasks == []:
            raise BadValue("The list of tasks is empty. Name at least one, or leave it out.")
        kept = (before.tasks or []) if before else []
        if tasks is not None:  # one that the user has already may have been removed since
            kept = sorted({row.name for row in self.ctx.tasks(tx, set(tasks) - {*kept})} | {*kept} & set(tasks))
        if projects is None:
            projects = before.projects if before else None
        if projects == [ALL_PROJECTS] or (projects is None and not kept):
            self._require_unlimited()
            return {"projects": None, "tasks": None}
        if not projects and not kept:
            raise BadValue(f"The list of projects is empty. Name at least one, or a task, or {ALL_PROJECTS!r} for all.")
        cleaned = sorted({clean_name(name) for name in projects or ()})
        for name in cleaned:
            self.ctx.actor.require_project(name)
        return {"projects": cleaned, "tasks": kept or None}

    def _require_unlimited(self) -> None:
        if (actor := self.ctx.actor).projects is not None:
            own = describe_access(actor.projects, actor.tasks)
            raise Forbidden(f"{actor.name} cannot give access to all projects. Name some of: {own}.")

    def _audit_account(self, tx: Tx, action: str, kind: str, row: Account, more: str = "") -> None:
        detail = f"{row.role} of {describe_access(row.projects, row.tasks)}{more}"
        self.ctx.audit(tx, action, kind, row.name, None, detail)


def _listed(names: Collection[str] | None) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)


def _role(word: str) -> str:
    return one_of(word, ACCESS_ROLES, "role")


def _lifetime(expires_in: timedelta | str | None) -> int | None:
    if expires_in is None:
        return None
    length = expires_in if isinstance(expires_in, timedelta) else parse_duration(expires_in)
    if not timedelta(seconds=1) <= length <= _LONGEST_LIFETIME:
        raise BadValue("A token lasts from a second to 100 years. Give no expiry for one that lasts until revoked.")
    return length // timedelta(microseconds=1)


def _no_such(kind: str, name: str, rows: Sequence[Account]) -> NotFound:
    hint = did_you_mean(name, (row.name for row in rows)) or f" `duly {kind} list` shows them all."
    return NotFound(f"There is no {kind} {name!r}.{hint}")


def _require_an_admin_left(tx: Tx, changed: UserRecord) -> None:
    """Refuse to lose the last admin. Call it after the change, which the refusal rolls back."""
    if _is_full_admin(changed) and not any(map(_is_full_admin, accounts.all_users(tx))):
        raise Refused(f"{changed.name} is the last admin of all projects. Make another user one first.")


def _is_full_admin(user: UserRecord) -> bool:
    return user.role == "admin" and user.projects is None
