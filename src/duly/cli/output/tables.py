"""Tables that cut nothing off. They are laid out here, as Rich takes many seconds over ten thousand rows."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence

import typer

from duly.cli.output.terminal import Styled, has_colour, painted, plain, say, width

Cell = str | int | None
_GAP = "  "


def table(rows: Iterable[Mapping[str, Cell]], *, fold: Sequence[str] = (), keep: Sequence[str] = ()) -> None:
    """Each row maps the same headers to its cells. A column with nothing in it is left out, unless in `keep`.

    While the terminal is too narrow, the columns in `fold` give way, in that order: their cells move below the row.
    """
    rows = list(rows)
    if not rows:
        return
    cells = {header: [_text(row[header]) for row in rows] for header in rows[0]}
    cells = {header: column for header, column in cells.items() if any(column) or header in keep}
    room, colour = width(), has_colour()
    widths = _widths(cells, fold, room)
    numeric = {header for header in widths if any(isinstance(row[header], int) for row in rows)}

    def padded(header: str, text: str, style: str | None) -> str:
        space = " " * (widths[header] - _length(text))
        text = painted(text, style) if colour else text
        return space + text if header in numeric else text + space

    lines = [_GAP.join(padded(header, header.upper(), "bold") for header in widths).rstrip()]
    for index, row in enumerate(rows):
        beside, below = [], []
        for header, column in cells.items():
            text, style = column[index], getattr(row[header], "style", None)
            if room and _length(text) > widths.get(header, 0):
                below.append(f"{header}: {text}")
                text, style = "↓", "dim"
            if header in widths:
                beside.append(padded(header, text, style))
        lines.append(_GAP.join(beside).rstrip())
        if below:
            lines += [painted(line, "dim" if colour else None) for line in _wrapped(" · ".join(below), room, "    ")]
    typer.echo("\n".join(lines))


def _widths(cells: dict[str, list[str]], fold: Sequence[str], room: int | None) -> dict[str, int]:
    """Of the columns that stay. One that gives way keeps its short cells, if they are most of it."""
    widths = {header: max(len(header), *map(_length, column)) for header, column in cells.items()}
    for header in fold:
        excess = sum(widths.values()) + len(_GAP) * (len(widths) - 1) - room if room else 0
        if excess > 0 and header in widths:
            left = widths[header] - excess
            lengths = [_length(text) for text in cells[header] if text]
            short = [each for each in lengths if each <= left]
            if left >= len(header) and short and 2 * len(short) >= len(lengths):
                widths[header] = max(len(header), *short)
            else:
                del widths[header]
    return widths


def facts(values: Mapping[str, Cell]) -> None:
    """Labels beside their values. One with no value is left out."""
    given = {label: value for label, value in values.items() if value not in (None, "")}
    indent = " " * (max(map(len, given), default=0) + len(_GAP))
    for label, value in given.items():
        lines = [part for line in plain(str(value)).splitlines() for part in _wrapped(line, width(), indent)]
        text = "\n".join(lines)[len(indent) :]
        say(Styled(label.ljust(len(indent)), "dim"), Styled(text, getattr(value, "style", None)))


def heading(text: str) -> None:
    say()
    say(Styled(text, "bold"))


def _wrapped(text: str, room: int | None, indent: str) -> list[str]:
    if room is None or len(indent + text) <= room:
        return [indent + text]
    return textwrap.wrap(
        text, room, initial_indent=indent, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _text(cell: Cell) -> str:
    text = "" if cell is None else str(cell)
    return text if text.isprintable() else " ".join(plain(text).split())


def _length(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
