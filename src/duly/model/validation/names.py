"""Validates the names of tasks and other definitions."""

import re
import unicodedata
from typing import Annotated

from pydantic import AfterValidator

from duly.errors import BadValue
from duly.timing.text import did_you_mean as did_you_mean

MAX_NAME_LENGTH = 200
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff/\\:,?#%*\"'<>|]")


def clean_name(text: str) -> str:
    """Trim and normalize a name, and reject one that a path or URL could not hold."""
    # macOS writes an accent as two characters, and most editors as one.
    name = unicodedata.normalize("NFC", text.strip())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise BadValue(f"a name has 1 to {MAX_NAME_LENGTH} characters, and this one has {len(name)}")
    if found := _FORBIDDEN.search(name):
        raise BadValue(f"the name {name!r} holds {found.group()!r}. Use letters, digits, spaces, '.', '_' and '-'")
    if name[0] in "-.":
        raise BadValue(f"the name {name!r} starts with {name[0]!r}. Start it with a letter or a digit")
    return name


Name = Annotated[str, AfterValidator(clean_name)]
