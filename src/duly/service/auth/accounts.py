"""Users and tokens."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

from duly.errors import BadValue, Forbidden, NotFound, Refused
from duly.model.permissions import ACCESS_ROLES, AccessRole
from duly.model.validation.names import clean_name, did_you_mean
from duly.service.auth.credentials import digest, hash_password, name_subject, new_secret
from duly.service.context import ServiceContext, one_of, storable
from duly.service.views import Instant, View
from duly.store.admin.audit import AuditEvent
from duly.store.auth import accounts, sessions
from duly.store.transaction import Row, Tx
from duly.timing.durations import parse_duration

ALL_PROJECTS = "*"
_LONGEST_LIFE = timedelta(days=36_500)


class UserView(View):
    name: str
    role: AccessRole
    projects: list[str] | None
    """None means all of them."""
    created_at: Instant
    last_login_at: Instant | None


class TokenView(View):
    name: str
    role: AccessRole
    projects: list[str] | None
    """None means all of them."""
    created_by: str
    created_at: Instant
    expires_at: Instant | None


class NewToken(TokenView):
    secret: str
    """Shown this once. The store keeps only its hash."""


class Accounts(ServiceContext):
    """An admin who is limited to projects sees and manages only the accounts that lie within them."""

    def users(self) -> list[UserView]:
        """The people who can sign in to the console."""
        with self._reading("admin") as tx:
            return [UserView.of(row) for row in self._manageable(accounts.all_users(tx))]

    def create_user(
        self, name: str, password: str, *, role: str = "viewer", projects: Collection[str] | None = None
    ) -> UserView:
        """Add a user, with access to all projects unless some are named."""
        self._actor.require("admin")
        name, grant = clean_name(name), {"role": _role(role), "projects": self._grantable(projects)}
        password_hash = hash_password(password)
        with self._changing("admin") as tx:
            tx.lock("accounts")
            return self._add_user(tx, name, password_hash, grant)

    def update_user(
        self,
        name: str,
        *,
        password: str | None = None,
        role: str | None = None,
        projects: Collection[str] | None = None,
    ) -> UserView:
        """Change what is given; `projects="*"` means all. A new password signs the user out everywhere."""
        self._actor.require("admin")
        changes: dict[str, Any] = {}
        if role is not None:
            changes["role"] = _role(role)
        if projects is not None:
            changes["projects"] = self._grantable(projects)
        if password is not None:
            changes["password_hash"] = hash_password(password)
        with self._changing("admin") as tx:
            tx.lock("accounts")
            before = self._user(tx, name)
            if not changes:
                return UserView.of(before)
            accounts.change_user(tx, before.name, **changes)
            after = self._user(tx, name)
            _keep_an_admin(tx, before)
            if password is not None:
                sessions.end_all(tx, before.name)
                sessions.forget_tries(tx, name_subject(before.name))
            self._audit_account(tx, "update", "user", after, ", new password" if password is not None else "")
            return UserView.of(after)

    def delete_user(self, name: str) -> UserView:
        """Remove a user, and end their sessions. Tokens that they created stay."""
        with self._changing("admin") as tx:
            tx.lock("accounts")
            row = self._user(tx, name)
            accounts.remove_user(tx, row.name)
            _keep_an_admin(tx, row)
            sessions.end_all(tx, row.name)
            self._audit_account(tx, "delete", "user", row)
            return UserView.of(row)

    def tokens(self) -> list[TokenView]:
        """The bearer tokens, without their secrets."""
        with self._reading("admin") as tx:
            return [TokenView.of(row) for row in self._manageable(accounts.all_tokens(tx))]

    def create_token(
        self,
        name: str,
        *,
        role: str = "viewer",
        projects: Collection[str] | None = None,
        expires_in: timedelta | str | None = None,
    ) -> NewToken:
        """Make a bearer token for the API. Its `secret` cannot be read again."""
        self._actor.require("admin")
        name, grant = clean_name(name), {"role": _role(role), "projects": self._grantable(projects)}
        life, secret = _life(expires_in), f"duly_{new_secret()}"
        with self._changing("admin") as tx:
            tx.lock("accounts")
            if accounts.token(tx, name):
                raise Refused(f"There is already a token {name!r}. Revoke it first, or choose another name.")
            expires_at = life and tx.now + life
            accounts.add_token(
                tx, name=name, digest=digest(secret), created_by=self._actor.name, expires_at=expires_at, **grant
            )
            row = self._token(tx, name)
            self._audit_account(tx, "create", "token", row)
            return NewToken.of(row, secret=secret)

    def revoke_token(self, name: str) -> TokenView:
        """From now on, every node refuses the token."""
        with self._changing("admin") as tx:
            tx.lock("accounts")
            row = self._token(tx, name)
            accounts.remove_token(tx, row.name)
            self._audit_account(tx, "revoke", "token", row)
            return TokenView.of(row)

    def _add_user(self, tx: Tx, name: str, password_hash: str, grant: dict[str, Any]) -> UserView:
        if accounts.user(tx, name):
            raise Refused(f"There is already a user {name!r}. Change that one, or choose another name.")
        accounts.add_user(tx, name, password_hash=password_hash, **grant)
        sessions.drop_setup_codes(tx)
        row = self._user(tx, name)
        self._audit_account(tx, "create", "user", row)
        return UserView.of(row)

    def _user(self, tx: Tx, name: str) -> Row:
        row = accounts.user(tx, storable(name.strip(), "The user's name"))
        if row is None or not self._manageable([row]):
            raise _no_such("user", name, self._manageable(accounts.all_users(tx)))
        return row

    def _token(self, tx: Tx, name: str) -> Row:
        row = accounts.token(tx, storable(name.strip(), "The token's name"))
        if row is None or not self._manageable([row]):
            raise _no_such("token", name, self._manageable(accounts.all_tokens(tx)))
        return row

    def _manageable(self, rows: Sequence[Row]) -> list[Row]:
        own = self._actor.projects
        return [row for row in rows if own is None or (row.projects is not None and own.issuperset(row.projects))]

    def _grantable(self, projects: Collection[str] | None) -> list[str] | None:
        names = [projects] if isinstance(projects, str) else projects
        if names is None or list(names) == [ALL_PROJECTS]:
            if self._actor.projects is not None:
                own = ", ".join(sorted(self._actor.projects))
                raise Forbidden(f"{self._actor.name} cannot give access to all projects. Name some of: {own}.")
            return None
        if not names:
            raise BadValue(f"The list of projects is empty. Name at least one, or {ALL_PROJECTS!r} for all.")
        cleaned = sorted({clean_name(name) for name in names})
        for name in cleaned:
            self._actor.require_project(name)
        return cleaned

    def _audit_account(self, tx: Tx, action: str, kind: str, row: Row, more: str = "") -> None:
        projects = row.projects or []
        detail = f"{row.role} of {', '.join(projects) or 'all projects'}{more}"
        self._audit(tx, [AuditEvent(action, kind, row.name, None, detail)])


def _role(word: str) -> str:
    return one_of(word, ACCESS_ROLES, "role")


def _life(expires_in: timedelta | str | None) -> int | None:
    if expires_in is None:
        return None
    length = expires_in if isinstance(expires_in, timedelta) else parse_duration(expires_in)
    if not timedelta(seconds=1) <= length <= _LONGEST_LIFE:
        raise BadValue("A token lasts from a second to 100 years. Give no expiry for one that lasts until revoked.")
    return length // timedelta(microseconds=1)


def _no_such(kind: str, name: str, rows: Sequence[Row]) -> NotFound:
    hint = did_you_mean(name, (row.name for row in rows)) or f" `duly {kind} list` shows them all."
    return NotFound(f"There is no {kind} {name!r}.{hint}")


def _keep_an_admin(tx: Tx, changed: Row) -> None:
    """Called after the change, which the refusal takes back."""
    if _rules_all(changed) and not any(map(_rules_all, accounts.all_users(tx))):
        raise Refused(f"{changed.name} is the last admin of all projects. Make another user one first.")


def _rules_all(user: Row) -> bool:
    return user.role == "admin" and user.projects is None
