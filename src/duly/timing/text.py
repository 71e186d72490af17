"""Helpers for parsers: normalize typed text, and word error messages."""

from collections.abc import Iterable, Sequence
from itertools import islice

from duly.errors import BadValue

_MAX_COMPARED = 5000
_DASHES = str.maketrans(dict.fromkeys("‐‑‒–—−", "-"))


def tidy(value: object, what: str, limit: int = 100) -> str:
    """Normalize spaces and the dashes that word processors insert. Rejects other types and overlong text."""
    if not isinstance(value, str):
        raise BadValue(f"{what} must be text, not {shown(value)}")
    if len(value) > limit:
        raise BadValue(
            f"{shown(value)} is too long for {what}: it has {len(value):,} characters, the limit is {limit:,}"
        )
    return " ".join((value if value.isascii() else value.translate(_DASHES)).split())


def shown(value: object) -> str:
    """Quote a value for an error message, shortened if need be."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"  # Python refuses to print the longest ones
    if isinstance(value, list | tuple | dict):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:50]}…{text[-1]}"


def closest_match(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that a misspelt word most likely means, ignoring letter case."""
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in islice(choices, _MAX_COMPARED)}
    nearest = get_close_matches(word[:200].lower(), by_lower, n=1)
    return by_lower[nearest[0]] if nearest else None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence to append to an error, with its leading space, or "" when no choice is close."""
    return f" Did you mean {match!r}?" if (match := closest_match(word, choices)) else ""


def listed(words: Sequence[str], joint: str = "and") -> str:
    """Join words as `a`, `a and b` or `a, b and c`."""
    return f"{', '.join(words[:-1])} {joint} {words[-1]}" if len(words) > 1 else "".join(words)


def ordinal(number: int) -> str:
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"
