"""What every parser of this room does to typed text first, and how it words a refusal."""

from collections.abc import Iterable, Sequence

from duly.errors import BadValue

_DASHES = str.maketrans(dict.fromkeys("‐‑‒–—−", "-"))


def tidy(value: object, what: str, limit: int = 100) -> str:
    """The text with single spaces and plain dashes, as word processors do not leave it."""
    if not isinstance(value, str):
        raise BadValue(f"{what} must be text, not {shown(value)}")
    if len(value) > limit:
        raise BadValue(
            f"{shown(value)} is too long for {what}: it has {len(value):,} characters, the limit is {limit:,}"
        )
    return " ".join((value if value.isascii() else value.translate(_DASHES)).split())


def shown(value: object) -> str:
    """A value as a message quotes it."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"  # Python refuses to print the longest ones
    if isinstance(value, list | tuple | dict):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:50]}…{text[-1]}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no choice is near."""
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word[:100].lower(), by_lower, n=1)
    return f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""


def listed(words: Sequence[str], joint: str = "and") -> str:
    """`a`, `a and b`, `a, b and c`."""
    return f"{', '.join(words[:-1])} {joint} {words[-1]}" if len(words) > 1 else "".join(words)


def ordinal(number: int) -> str:
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"
