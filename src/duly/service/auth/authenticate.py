"""Authentication for the web interface: logins, sessions, tokens and the first admin. It is not a public API."""

from math import ceil

from duly.errors import BadValue, DulyError, Forbidden, Refused
from duly.model.permissions import Actor
from duly.model.validation.names import clean_name
from duly.service.auth.accounts import AccountService
from duly.service.auth.credentials import digest, hash_password, name_subject, new_secret, password_matches
from duly.service.context import ServiceContext
from duly.service.facade import Service, context_of
from duly.store.admin import audit
from duly.store.admin.audit import AuditEvent
from duly.store.auth import accounts, sessions
from duly.store.tables.auth import TokenRecord, UserRecord
from duly.store.transaction import Tx
from duly.timing.instants import SECOND

SESSION_SECONDS = 14 * 86_400
SETUP_CODE_SECONDS = 86_400
THROTTLE_SECONDS = 300
TRIES_BY_NAME = 5
TRIES_BY_ADDRESS = 20


class NotSignedIn(DulyError):
    """The request has no credentials, or wrong ones."""


class Throttled(Refused):
    """There were too many wrong passwords for this name or from this address."""

    def __init__(self, seconds: int) -> None:
        super().__init__(f"Too many wrong passwords. Try again in {seconds} s.")
        self.seconds = seconds


class Authenticator:
    """Identifies callers. Nothing is cached, so a revocation or a new role holds at once, on every node."""

    def __init__(self, service: Service) -> None:
        self._store = context_of(service).store
        self._settings = service.settings

    def token_holder(self, secret: str) -> Actor | None:
        with self._store.read() as tx:
            row = accounts.live_token(tx, digest(secret))
        return _actor(f"token:{row.name}", row) if row else None  # no user's name has a colon

    def session_holder(self, secret: str) -> Actor | None:
        with self._store.read() as tx:
            row = sessions.user_of(tx, digest(secret))
        return _actor(row.name, row) if row else None

    def sign_in(self, name: str, password: str, address: str) -> str:
        """Check the password, and return the secret of a new session."""
        wrong = NotSignedIn("The name or the password is wrong.")
        user = self._check_password(name, password, address, wrong)
        with self._store.write() as tx:
            self._accept_login(tx, user, address, wrong)
            return _begin_session(tx, user.name, address)

    def sign_out(self, secret: str) -> None:
        if self.session_holder(secret):  # or strangers could keep the writers waiting
            with self._store.write() as tx:
                sessions.end(tx, digest(secret))

    def change_password(self, session: str, current: str, new: str, address: str) -> None:
        """Change the password of the session's user, and end their other sessions."""
        holder = self.session_holder(session)
        if holder is None:
            raise Forbidden("A token has no password. Sign in as the user, or ask an admin to set one.")
        wrong = BadValue("The current password is wrong. Type it again, or ask an admin to set a new one.")
        password_hash = hash_password(new)
        user = self._check_password(holder.name, current, address, wrong)
        with self._store.write() as tx:
            self._accept_login(tx, user, address, wrong)
            accounts.change_user(tx, user.name, password_hash=password_hash)
            sessions.end_all(tx, user.name, but=digest(session))
            audit.record(tx, tx.now, user.name, [AuditEvent("update", "user", user.name, None, "new password")])

    def needs_setup(self) -> bool:
        with self._store.read() as tx:
            return not accounts.any_user(tx)

    def new_setup_code(self) -> str | None:
        """Create a code for adding the first admin, or return None once there is a user."""
        with self._store.write() as tx:
            tx.lock("accounts")
            if accounts.any_user(tx):
                return None
            code = new_secret()
            sessions.add_setup_code(tx, digest(code), tx.now + SETUP_CODE_SECONDS * SECOND)
            return code

    def set_up(self, code: str, name: str, password: str, address: str) -> str:
        """Create the first admin, and return the secret of their session."""
        with self._store.read() as tx:
            _require_setup_code(tx, code)
        name, password_hash = clean_name(name), hash_password(password)
        with self._store.write() as tx:
            tx.lock("accounts")
            _require_setup_code(tx, code)
            first = AccountService(ServiceContext(self._store, self._settings, Actor(name)))
            first.add_user(tx, name, password_hash, {"role": "admin", "projects": None})
            return _begin_session(tx, name, address)

    def _check_password(self, name: str, password: str, address: str, wrong: DulyError) -> UserRecord:
        limits = {name_subject(name): TRIES_BY_NAME, address: TRIES_BY_ADDRESS}
        with self._store.read() as tx:  # a flood of refused tries never takes the write lock
            _require_tries_left(tx, limits)
        with self._store.write() as tx:  # counted before the check, or guesses sent at once would all pass
            tx.lock("accounts")
            _require_tries_left(tx, limits)
            sessions.count_try(tx, limits, tx.now + THROTTLE_SECONDS * SECOND)
            user = _user_named(tx, name)
        if not password_matches(user.password_hash if user else None, password) or user is None:
            raise wrong
        return user

    def _accept_login(self, tx: Tx, user: UserRecord, address: str, wrong: DulyError) -> None:
        tx.lock("accounts")
        now = accounts.user(tx, user.name)
        if now is None or now.password_hash != user.password_hash:  # changed while we were hashing
            raise wrong
        sessions.forget_tries(tx, name_subject(user.name))
        sessions.take_back_try(tx, address)


def _actor(name: str, row: UserRecord | TokenRecord) -> Actor:
    return Actor(name, row.role, None if row.projects is None else frozenset(row.projects), frozenset(row.tasks or ()))


def _user_named(tx: Tx, typed: str) -> UserRecord | None:
    try:
        return accounts.user(tx, clean_name(typed))
    except BadValue:
        return None


def _begin_session(tx: Tx, name: str, address: str) -> str:
    secret = new_secret()
    sessions.begin(tx, digest(secret), name, tx.now + SESSION_SECONDS * SECOND)
    accounts.change_user(tx, name, last_login_at=tx.now)
    audit.record(tx, tx.now, name, [AuditEvent("login", "user", name, None, f"from {address}")])
    return secret


def _require_tries_left(tx: Tx, limits: dict[str, int]) -> None:
    if spent := [row.expires_at for row in sessions.tries(tx, limits) if row.tries >= limits[row.subject]]:
        raise Throttled(ceil((max(spent) - tx.now) / SECOND))


def _require_setup_code(tx: Tx, code: str) -> None:
    if accounts.any_user(tx):
        raise Forbidden("The first user has already been created. Sign in instead.")
    if not sessions.is_setup_code(tx, digest(code)):
        raise Forbidden("This setup link is wrong or has expired. Restart `duly serve` for a new one.")
