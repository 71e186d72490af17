"""Who may come in. Secrets are kept only as hashes."""

import sqlalchemy as sa

from duly.store.tables.base import Instant, Json, Key, index, key, optional, required, table

users = table(
    "users",
    key("folded"),  # the name without letter case, which phones change as one types
    required("name", Key),
    required("password_hash", sa.Text),
    required("role", sa.Text),
    optional("projects", Json),  # none means all
    required("created_at", Instant),
    optional("last_login_at", Instant),
)

tokens = table(
    "tokens",
    key("name"),
    required("digest", Key),
    required("role", sa.Text),
    optional("projects", Json),
    required("created_by", sa.Text),
    required("created_at", Instant),
    optional("expires_at", Instant),
    index("tokens_digest", "digest", unique=True),
)

sessions = table(
    "sessions",
    key("digest"),
    required("owner", Key),
    required("expires_at", Instant),
    index("sessions_owner", "owner"),
    index("sessions_expiry", "expires_at"),
)

# Each node prints its own link, so there may be several until the first is used.
setup_codes = table("setup_codes", key("digest"), required("expires_at", Instant))

login_tries = table(
    "login_tries",
    key("subject"),  # a name or an address
    required("tries", sa.Integer),
    required("expires_at", Instant),
    index("login_tries_expiry", "expires_at"),
)

idempotency_keys = table(
    "idempotency_keys",
    key("digest"),  # of the caller and the key
    required("request", sa.Text),
    required("run_id", sa.BigInteger),
    required("expires_at", Instant),
    index("idempotency_keys_expiry", "expires_at"),
)
