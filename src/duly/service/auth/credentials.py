"""Hashing passwords and secrets. A password's hash is slow on purpose, so never make one inside a transaction."""

import hashlib
import secrets
import threading
import unicodedata
from functools import cache

from duly.errors import BadValue

SHORTEST_PASSWORD = 8
LONGEST_PASSWORD = 1024
_HASHING = threading.BoundedSemaphore(2)  # each hash takes 64 MiB, and strangers can ask for one


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def digest(text: str) -> str:
    """Hash a secret with SHA-256, which is enough for a random one that cannot be guessed from a list."""
    return hashlib.sha256(_encoded(text)).hexdigest()


def name_subject(name: str) -> str:
    """Return the key that counts failed logins under this name. Hashed, since people type their password there."""
    return digest(f"name {name.strip().casefold()}")


def hash_password(password: str) -> str:
    from argon2 import PasswordHasher

    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise BadValue(
            f"A password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters, and this one has "
            f"{len(password):,}. Choose another."
        )
    with _HASHING:
        return PasswordHasher().hash(_encoded(password))


def password_matches(password_hash: str | None, password: str) -> bool:
    """Check a password. It takes as long for a user who does not exist, so that the time reveals nothing."""
    from argon2 import PasswordHasher
    from argon2.exceptions import VerificationError

    expected = password_hash or _dummy_hash()
    try:
        with _HASHING:
            return PasswordHasher().verify(expected, _encoded(password))
    except VerificationError:
        return False


@cache
def _dummy_hash() -> str:
    return hash_password(new_secret())


def _encoded(text: str) -> bytes:
    return unicodedata.normalize("NFC", text).encode(errors="surrogatepass")
