"""Names of tasks and other definitions, and the nearest one to a misspelling."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Annotated

from pydantic import AfterValidator

from duly.errors import BadValue

LONGEST_NAME = 200
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff/\\:,?#%*\"'<>|]")
_MOST_COMPARED = 5000


def clean_name(text: str) -> str:
    # macOS writes an accent as two characters, and most editors as one.
    name = unicodedata.normalize("NFC", text.strip())
    if not 0 < len(name) <= LONGEST_NAME:
        raise BadValue(f"a name has 1 to {LONGEST_NAME} characters, and this one has {len(name)}")
    if found := _FORBIDDEN.search(name):
        raise BadValue(f"the name {name!r} holds {found.group()!r}. Use letters, digits, spaces, '.', '_' and '-'")
    if name[0] in "-.":
        raise BadValue(f"the name {name!r} starts with {name[0]!r}. Start it with a letter or a digit")
    return name


Name = Annotated[str, AfterValidator(clean_name)]


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, with its leading space, or nothing."""
    by_lower = {choice.lower(): choice for choice in islice(choices, _MOST_COMPARED)}
    nearest = get_close_matches(word.lower()[:LONGEST_NAME], by_lower, n=1)
    return f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
