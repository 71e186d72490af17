"""Tables that cut nothing off. They are laid out here, as Rich takes many seconds over ten thousand rows."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import typer

from duly.cli.context import wants_json
from duly.cli.output.format import Clock
from duly.cli.output.terminal import Styled, colourize, has_colour, note, plain, say, show_json, width

T = TypeVar("T")
Cell = str | int | None
_GAP = "  "


def table(rows: Iterable[Mapping[str, Cell]], *, fold: Sequence[str] = (), keep: Sequence[str] = ()) -> None:
    """Print rows that map the same headers to their cells. An empty column is left out, unless in `keep`.

    While the terminal is too narrow, the columns in `fold` are folded, in that order: their cells move below the row.
    """
    rows = list(rows)
    if not rows:
        return
    cells = {header: [_text(row[header]) for row in rows] for header in rows[0]}
    cells = {header: column for header, column in cells.items() if any(column) or header in keep}
    max_width, colour = width(), has_colour()
    widths = _widths(cells, fold, max_width)
    numeric = {header for header in widths if any(isinstance(row[header], int) for row in rows)}

    def padded(header: str, text: str, style: str | None) -> str:
        space = " " * (widths[header] - _length(text))
        text = colourize(text, style) if colour else text
        return space + text if header in numeric else text + space

    lines = [_GAP.join(padded(header, header.upper(), "bold") for header in widths).rstrip()]
    for index, row in enumerate(rows):
        beside, below = [], []
        for header, column in cells.items():
            text, style = column[index], getattr(row[header], "style", None)
            if max_width and _length(text) > widths.get(header, 0):
                below.append(f"{header}: {text}")
                text, style = "↓", "dim"
            if header in widths:
                beside.append(padded(header, text, style))
        lines.append(_GAP.join(beside).rstrip())
        if below:
            folded = _wrapped(" · ".join(below), max_width, "    ")
            lines += [colourize(line, "dim" if colour else None) for line in folded]
    typer.echo("\n".join(lines))


def show_list(
    items: Sequence[T], row: Callable[[T, Clock], Mapping[str, Cell]], empty: str, **layout: Sequence[str]
) -> None:
    """Print the items as JSON, or as a `table` with this `layout`. `empty` is the note for when there are none."""
    if wants_json():
        show_json(items)
    elif items:
        clock = Clock()
        table((row(item, clock) for item in items), **layout)
        clock.note_zone()
    else:
        note(empty)


def _widths(cells: dict[str, list[str]], fold: Sequence[str], max_width: int | None) -> dict[str, int]:
    """Return the widths of the columns that stay. A folded one keeps its short cells, if they are most of it."""
    widths = {header: max(len(header), *map(_length, column)) for header, column in cells.items()}
    for header in fold:
        excess = sum(widths.values()) + len(_GAP) * (len(widths) - 1) - max_width if max_width else 0
        if excess > 0 and header in widths:
            left = widths[header] - excess
            lengths = [_length(text) for text in cells[header] if text]
            short = [each for each in lengths if each <= left]
            if left >= len(header) and short and 2 * len(short) >= len(lengths):
                widths[header] = max(len(header), *short)
            else:
                del widths[header]
    return widths


def show_fields(values: Mapping[str, Cell]) -> None:
    """Print labels beside their values. One with no value is left out."""
    given = {label: value for label, value in values.items() if value not in (None, "")}
    indent = " " * (max(map(len, given), default=0) + len(_GAP))
    for label, value in given.items():
        lines = [part for line in plain(str(value)).splitlines() for part in _wrapped(line, width(), indent)]
        text = "\n".join(lines)[len(indent) :]
        say(Styled(label.ljust(len(indent)), "dim"), Styled(text, getattr(value, "style", None)))


def heading(text: str) -> None:
    say()
    say(Styled(text, "bold"))


def _wrapped(text: str, max_width: int | None, indent: str) -> list[str]:
    if max_width is None or len(indent + text) <= max_width:
        return [indent + text]
    return textwrap.wrap(
        text, max_width, initial_indent=indent, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _text(cell: Cell) -> str:
    text = "" if cell is None else str(cell)
    return text if text.isprintable() else " ".join(plain(text).split())


def _length(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
