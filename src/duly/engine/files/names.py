"""The keys under which files and their places are stored. A name may hold any bytes, and a folder's a secret."""

import os
from hashlib import blake2b


def short_hash(text: str) -> str:
    return blake2b(os.fsencode(text), digest_size=16).hexdigest()
