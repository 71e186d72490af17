"""Jinja filters that format values on a page."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup, escape

from duly.formats.export import dump_yaml
from duly.model.secrets import hide_password
from duly.service.definitions.validate import source_words
from duly.text import abridged, format_elapsed, format_instant, format_relative, plural


def when(at: datetime | None, style: str = "brief") -> Markup:
    """Render a `<time>` element. Unless it is relative, times.js rewrites it in the browser's zone."""
    if at is None:
        return Markup()
    ahead = int((at - datetime.now(UTC)).total_seconds())
    text = format_relative(ahead) if style == "relative" else format_instant(at, short=True)
    element = Markup('<time datetime="{}" data-style="{}">{}</time>')
    return element.format(at.isoformat(timespec="milliseconds"), style, text)


def number(value: int | None) -> str:
    return "" if value is None else f"{value:,}"


def words(key: str | None) -> str:
    return (key or "").replace("_", " ")


def capfirst(text: str) -> str:
    """Capitalize the first letter. Jinja's `capitalize` would also lower the rest."""
    return text[:1].upper() + text[1:]


def prose(text: str) -> Markup:
    """Escape text, and turn its backticks into `<code>`."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return escape(text)
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


FILTERS: dict[str, Callable[..., Any]] = {
    **{
        each.__name__: each for each in (abridged, hide_password, when, number, plural, words, capfirst, prose, compact)
    },
    "elapsed": format_elapsed,
    "yaml": dump_yaml,
    "source": source_words,
}
