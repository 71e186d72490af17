"""Fills a run's values into URLs and file names. SQL gets them bound instead."""

import json
import math
import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from duly.execution.actions.errors import ActionFailed
from duly.execution.context import Context
from duly.timing.text import did_you_mean

PLACEHOLDER = re.compile(r"(?<!\$)\{([^\W\d][\w.]*)(?::(%[^{}]*))?\}")
MAX_KEPT = 16 * 1024
"""The most characters of a query's rows or an HTTP response that are kept as the result."""


def run_values(ctx: Context) -> dict[str, Any]:
    """Return the values that placeholders can name. A field of an item is `item_<field>`."""
    values = {"task": ctx.task, "business_date": ctx.business_date, **ctx.params}
    values |= {"run_id": ctx.run_id, "due_at": ctx.due_at}
    if ctx.window:
        values |= {"window_start": ctx.window.start, "window_end": ctx.window.end}
    if ctx.item is not None:
        values["item"] = ctx.item
    if isinstance(ctx.item, dict):
        values |= {f"item_{field}": value for field, value in ctx.item.items()}
    return values


def per_run_values(ctx: Context) -> tuple[str, ...]:
    """Return the names of the values that differ from run to run. A parameter wins over the business date."""
    names = ("window_start", "window_end", "due_at", "run_id")
    return names if "business_date" in ctx.params else (*names, "business_date")


def varies_by_run(template: str, ctx: Context) -> bool:
    return any(found[1] in per_run_values(ctx) for found in PLACEHOLDER.finditer(template))


def no_such_value(written: str, name: str, values: dict[str, Any]) -> ActionFailed:
    if name in ("window_start", "window_end"):
        hint = " Give the task a 'window'."
    else:
        hint = did_you_mean(name, values) or " Add it to the task's 'params'."
    return ActionFailed(f"{written} has no value in this run.{hint}")


def as_text(value: Any) -> str:
    plain = as_json(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def as_json(value: Any) -> Any:
    """Convert a value to JSON's types. What JSON has no exact form for becomes text."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case Decimal():
            if value.is_finite() and value == value.to_integral_value():
                return int(value)
            return float(value) if value.is_finite() and Decimal(repr(float(value))) == value else str(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes() | memoryview():
            return "\\x" + value.hex()
        case dict():
            return {str(key): as_json(inner) for key, inner in value.items()}
        case list() | tuple():
            return [as_json(inner) for inner in value]
    return str(value)


def fill(
    template: str,
    ctx: Context,
    escape: Callable[[str], str] = str,
    *,
    strict: bool = True,
    instant: Callable[[datetime], str] = datetime.isoformat,
) -> str:
    """Replace each `{name}` or `{name:%Y-%m-%d}`. Unless `strict`, braces around an unknown name stay."""
    values = run_values(ctx)

    def replacement(found: re.Match[str]) -> str:
        name = found[1].replace("item.", "item_", 1)
        if name not in values:
            if strict:
                raise no_such_value(found[0], name, values)
            return found[0]
        value = values[name]
        if not (found[2] and isinstance(value, date)):
            return escape(instant(value.astimezone(UTC)) if isinstance(value, datetime) else as_text(value))
        # The format is the task's own text, so its slashes and colons stand.
        local = value.astimezone(ctx.timezone) if isinstance(value, datetime) else value
        return re.sub(r"%[-:]?.", lambda code: escape(local.strftime(code[0])), found[2])

    return PLACEHOLDER.sub(replacement, template)


def name_part(text: str) -> str:
    """Return the text if it is safe inside a file's name, or else raise."""
    if "/" in text or "\0" in text or not text.strip("."):
        raise ActionFailed(f"{text!r} cannot be part of a file's name: it would lead to another folder")
    return text


def fill_name(template: str, ctx: Context, escape: Callable[[str], str] = name_part) -> str:
    return fill(template, ctx, escape, instant=lambda instant: instant.strftime("%Y%m%dT%H%M%SZ"))


def local_path(path: str, ctx: Context) -> Path:
    return Path(ctx.folder, Path(path).expanduser()).absolute()
