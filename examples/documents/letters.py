"""A letter is a text file whose first line is its subject."""

from html import escape
from pathlib import Path

import duly


def page_of(letter: str) -> Path:
    return Path("outbox", Path(letter).with_suffix(".html").name)


def render(item: str, ctx: duly.Context) -> None:
    subject, _, body = Path(item).read_text(encoding="utf-8").partition("\n")
    if not subject.strip():
        raise ValueError(f"{item} has no subject in its first line")
    page = page_of(item)
    page.parent.mkdir(exist_ok=True)
    html = f'<!doctype html><meta charset="utf-8"><title>{escape(subject)}</title><pre>{escape(body)}</pre>\n'
    page.write_text(html, encoding="utf-8")
    ctx.count(read=1, written=1)


def withdraw(item: str) -> None:
    """It may be called twice, and for a letter that was never rendered."""
    page_of(item).unlink(missing_ok=True)
