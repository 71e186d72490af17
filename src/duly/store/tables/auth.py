"""Users, tokens and sessions. Secrets are stored only as hashes."""

from typing import Annotated, NamedTuple

import sqlalchemy as sa

from duly.model.permissions import AccessRole
from duly.store.tables.base import Int32, Json, Key, Stored, index, table
from duly.timing.instants import Micros

_Role = Annotated[AccessRole, Stored(sa.Text())]


class UserRecord(NamedTuple):
    folded: Key  # the name without letter case, which phones change as one types
    name: Key
    password_hash: str
    role: _Role
    projects: Json[list[str]] | None  # none means all
    created_at: Micros
    last_login_at: Micros | None
    tasks: Json[list[str]] | None  # those that it may reach besides its projects


class TokenRecord(NamedTuple):
    name: Key
    digest: Key
    role: _Role
    projects: Json[list[str]] | None
    created_by: str
    created_at: Micros
    expires_at: Micros | None
    tasks: Json[list[str]] | None


class SessionRecord(NamedTuple):
    digest: Key
    owner: Key
    expires_at: Micros


class SetupCodeRecord(NamedTuple):
    """Each node prints its own setup link, so there may be several until the first is used."""

    digest: Key
    expires_at: Micros


class LoginTriesRecord(NamedTuple):
    subject: Key  # a name or an address
    tries: Int32
    expires_at: Micros


class IdempotencyRecord(NamedTuple):
    digest: Key  # of the caller and the key
    request: str
    run_id: int  # 0 for a request that starts no run
    expires_at: Micros
    response: str | None  # the status and the body, once it has been answered


users = table("users", UserRecord, key="folded")
tokens = table("tokens", TokenRecord, index("tokens_digest", "digest", unique=True), key="name")
sessions = table(
    "sessions", SessionRecord, index("sessions_owner", "owner"), index("sessions_expiry", "expires_at"), key="digest"
)
setup_codes = table("setup_codes", SetupCodeRecord, key="digest")
login_tries = table("login_tries", LoginTriesRecord, index("login_tries_expiry", "expires_at"), key="subject")
idempotency_keys = table(
    "idempotency_keys", IdempotencyRecord, index("idempotency_keys_expiry", "expires_at"), key="digest"
)
