"""How values read on a page."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

from markupsafe import Markup, escape

from duly.formats.export import dump_yaml
from duly.service.definitions.validate import source_words


def when(at: datetime | None, style: str = "brief") -> Markup:
    """The browser puts it into its own zone; the text is for a reader without scripts."""
    if at is None:
        return Markup()
    element = Markup('<time datetime="{}" data-style="{}">{}</time>')
    return element.format(at.isoformat(timespec="milliseconds"), style, f"{at:%Y-%m-%d %H:%M}")


def lasting(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def number(value: int | None) -> str:
    return "" if value is None else f"{value:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def words(key: str | None) -> str:
    return (key or "").replace("_", " ")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def prose(text: str) -> Markup:
    """Text in which backticks mark code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return escape(text)
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


FILTERS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (when, lasting, number, counted, words, sentence, prose, compact)},
    "yaml": dump_yaml,
    "source": source_words,
}
