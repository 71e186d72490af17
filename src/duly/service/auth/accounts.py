"""Managing users and tokens."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from duly.errors import BadValue, Forbidden, NotFound, Refused
from duly.model.permissions import ACCESS_ROLES, AccessRole
from duly.model.validation.names import clean_name, did_you_mean
from duly.service.auth.credentials import digest, hash_password, name_subject, new_secret
from duly.service.context import TopicService, one_of, storable
from duly.service.transactions import retried
from duly.service.views import Instant, View
from duly.store.auth import accounts, sessions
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
    created_at: Instant
    last_login_at: Instant | None


class TokenView(View):
    """A bearer token for the API, without its secret."""

    name: str
    role: AccessRole
    projects: list[str] | None
    """None means all of them."""
    created_by: str
    created_at: Instant
    expires_at: Instant | None


class NewToken(TokenView):
    """A token that was just created, with its secret."""

    secret: str
    """Shown this once. The store keeps only its hash."""


class AccountService(TopicService):
    """Manages users and tokens. An admin who is limited to projects sees only the accounts within them."""

    def users(self) -> list[UserView]:
        """List the people who can sign in to the console."""
        with self.ctx.read("admin") as tx:
            return [UserView.of(row) for row in self._manageable(accounts.all_users(tx))]

    @retried
    def create_user(
        self, name: str, password: str, *, role: str = "viewer", projects: Collection[str] | None = None
    ) -> UserView:
        """Add a user, with access to all projects unless some are named."""
        self.ctx.actor.require("admin")
        name, grant = clean_name(name), {"role": _role(role), "projects": self._grantable(projects)}
        password_hash = hash_password(password)
        with self.ctx.write("admin") as tx:
            tx.lock("accounts")
            return self.add_user(tx, name, password_hash, grant)

    @retried
    def update_user(
        self,
        name: str,
        *,
        password: str | None = None,
        role: str | None = None,
        projects: Collection[str] | None = None,
    ) -> UserView:
        """Change what is given; `projects="*"` means all. A new password signs the user out everywhere."""
        self.ctx.actor.require("admin")
        changes: dict[str, Any] = {}
        if role is not None:
            changes["role"] = _role(role)
        if projects is not None:
            changes["projects"] = self._grantable(projects)
        if password is not None:
            changes["password_hash"] = hash_password(password)
        with self.ctx.write("admin") as tx:
            tx.lock("accounts")
            before = self._user(tx, name)
            if not changes:
                return UserView.of(before)
            accounts.change_user(tx, before.name, **changes)
            after = self._user(tx, name)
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
            row = self._user(tx, name)
            accounts.remove_user(tx, row.name)
            _require_an_admin_left(tx, row)
            sessions.end_all(tx, row.name)
            self._audit_account(tx, "delete", "user", row)
            return UserView.of(row)

    def tokens(self) -> list[TokenView]:
        """List the bearer tokens, without their secrets."""
        with self.ctx.read("admin") as tx:
            return [TokenView.of(row) for row in self._manageable(accounts.all_tokens(tx))]

    @retried
    def create_token(
        self,
        name: str,
        *,
        role: str = "viewer",
        projects: Collection[str] | None = None,
        expires_in: timedelta | str | None = None,
    ) -> NewToken:
        """Make a bearer token for the API. Its `secret` cannot be read again."""
        self.ctx.actor.require("admin")
        name, grant = clean_name(name), {"role": _role(role), "projects": self._grantable(projects)}
        lifetime, secret = _lifetime(expires_in), f"duly_{new_secret()}"
        with self.ctx.write("admin") as tx:
            tx.lock("accounts")
            if accounts.token(tx, name):
                raise Refused(f"There is already a token {name!r}. Revoke it first, or choose another name.")
            expires_at = lifetime and tx.now + lifetime
            accounts.add_token(
                tx, name=name, digest=digest(secret), created_by=self.ctx.actor.name, expires_at=expires_at, **grant
            )
            row = self._token(tx, name)
            self._audit_account(tx, "create", "token", row)
            return NewToken.of(row, secret=secret)

    @retried
    def revoke_token(self, name: str) -> TokenView:
        """Revoke a token. From now on, every node refuses it."""
        with self.ctx.write("admin") as tx:
            tx.lock("accounts")
            row = self._token(tx, name)
            accounts.remove_token(tx, row.name)
            self._audit_account(tx, "revoke", "token", row)
            return TokenView.of(row)

    def add_user(self, tx: Tx, name: str, password_hash: str, grant: dict[str, Any]) -> UserView:
        """Insert a user. The caller holds the lock on accounts."""
        if accounts.user(tx, name):
            raise Refused(f"There is already a user {name!r}. Change that one, or choose another name.")
        accounts.add_user(tx, name, password_hash=password_hash, **grant)
        sessions.drop_setup_codes(tx)
        row = self._user(tx, name)
        self._audit_account(tx, "create", "user", row)
        return UserView.of(row)

    def _user(self, tx: Tx, name: str) -> UserRecord:
        row = accounts.user(tx, storable(name.strip(), "The user's name"))
        if row is None or not self._manageable([row]):
            raise _no_such("user", name, self._manageable(accounts.all_users(tx)))
        return row

    def _token(self, tx: Tx, name: str) -> TokenRecord:
        row = accounts.token(tx, storable(name.strip(), "The token's name"))
        if row is None or not self._manageable([row]):
            raise _no_such("token", name, self._manageable(accounts.all_tokens(tx)))
        return row

    def _manageable(self, rows: Sequence[Account]) -> list[Account]:
        own = self.ctx.actor.projects
        return [row for row in rows if own is None or (row.projects is not None and own.issuperset(row.projects))]

    def _grantable(self, projects: Collection[str] | None) -> list[str] | None:
        """Check that the caller may give access to these projects. None stands for all."""
        names = [projects] if isinstance(projects, str) else projects
        if names is None or list(names) == [ALL_PROJECTS]:
            if self.ctx.actor.projects is not None:
                own = ", ".join(sorted(self.ctx.actor.projects))
                raise Forbidden(f"{self.ctx.actor.name} cannot give access to all projects. Name some of: {own}.")
            return None
        if not names:
            raise BadValue(f"The list of projects is empty. Name at least one, or {ALL_PROJECTS!r} for all.")
        cleaned = sorted({clean_name(name) for name in names})
        for name in cleaned:
            self.ctx.actor.require_project(name)
        return cleaned

    def _audit_account(self, tx: Tx, action: str, kind: str, row: Account, more: str = "") -> None:
        projects = row.projects or []
        detail = f"{row.role} of {', '.join(projects) or 'all projects'}{more}"
        self.ctx.audit(tx, action, kind, row.name, None, detail)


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
