"""A report as plain text, for the terminal and for channels."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from duly.text import abridged, plural

_MAX_NAMES = 8
_MAX_TEXT = 400
_COUNT_ORDER = ("succeeded", "failed", "missed", "cancelled", "skipped", "running", "queued")


class Shown(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def command(self) -> str | None: ...
    @property
    def affected(self) -> Sequence[str]: ...
    @property
    def consequences(self) -> Sequence[str]: ...


def headline(attention: int, warnings: int) -> str:
    """Return the report in a few words, without a full stop."""
    first = f"{plural(attention, 'thing')} {'needs' if attention == 1 else 'need'} a person" if attention else ""
    if not warnings:
        return first or "All is well"
    return f"{first or 'Nothing needs a person'}; {plural(warnings, 'warning')}"


def counts_line(counts: Mapping[str, int], *, complete: bool) -> str:
    listed = ", ".join(f"{counts[state]:,} {state}" for state in _COUNT_ORDER if counts.get(state))
    return (f"Runs: {listed}." if listed else "No runs.") + ("" if complete else " Pruned runs are not counted.")


def section(title: str, items: Sequence[Shown], most: int | None, *, commands: bool = True) -> Iterator[str]:
    """Yield the lines of a list of items, after an empty line and its title."""
    if not items:
        return
    yield from ("", title)
    for item in items[:most]:
        yield f"- {_one_line(item.text)}"
        if item.affected:
            yield f"  Also held up: {abridged(item.affected, _MAX_NAMES)}"
        yield from (f"  {_one_line(each)}" for each in item.consequences[:_MAX_NAMES])
        if item.command and commands:
            yield f"  $ {item.command}"
    if most is not None and len(items) > most:
        yield f"And {len(items) - most:,} more. `duly report --all` lists them."


def body(
    attention: Sequence[Shown], warnings: Sequence[Shown], overruled: Sequence[Shown], *, everything: bool = False
) -> list[str]:
    """Return the lines of the three lists. They are cut to about one screen unless `everything` is asked for."""
    most, fewer = (None, None) if everything else (10, 5)
    return [
        *section("Needs a person", attention, most),
        *section("Warnings", warnings, fewer, commands=False),
        *section("Overruled", overruled, fewer, commands=False),
    ]


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _MAX_TEXT else f"{line[: _MAX_TEXT - 1]}…"
