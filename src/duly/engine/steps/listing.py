"""The items of `for_each`: finding them, naming them, and giving each its scope."""

import glob
import hashlib
import itertools
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from duly.actions.launcher import Launcher
from duly.actions.output import storable
from duly.actions.scope import Scope
from duly.actions.warm import WarmChild
from duly.errors import BadValue
from duly.model.outcome import Outcome
from duly.model.secrets import REFERENCE
from duly.model.steps import MOST_ITEMS, ForEach
from duly.timing.instants import Micros

LONGEST_KEY = 200


def matches(pattern: str, scope: Scope) -> Iterator[str]:
    """As a shell in the working folder would give them."""
    pattern = os.path.expanduser(scope.resolve(pattern))  # noqa: PTH111
    return glob.iglob(pattern, root_dir=scope.working_folder(), recursive=True)  # noqa: PTH207


def list_items(source: ForEach, scope: Scope, launcher: Launcher, child: WarmChild | None = None) -> Outcome:
    """The result holds the items by key, as they may be stored."""
    values: Iterable[Any] = source.items or ()
    if source.query and source.connection:
        rows = launcher.query_items(source.connection, source.query, scope, child)
        if rows.state != "succeeded":
            return rows
        values = rows.result
    elif source.glob:
        try:
            paths = sorted(itertools.islice(matches(source.glob, scope), MOST_ITEMS + 1))
        except BadValue as error:
            return scope.failed("could_not_start", str(error))
        if len(paths) > MOST_ITEMS:
            return scope.failed("could_not_start", f"{source.glob} matches more than {MOST_ITEMS:,} files. Narrow it")
        values = _with_references(paths, source.glob, scope)
    return Outcome(result=_by_key(values))


def item_scope(source: ForEach, key: str, value: Any, scope: Scope) -> Scope:
    if source.glob and "${" in source.glob:
        value = scope.resolve(value)
    window = scope.window and (position(key, scope) - scope.attempt.job.lookback, scope.window[1])
    return replace(scope, item=value, item_key=key, window=window)


def position_key(key: str, scope: Scope) -> str:
    return f"{scope.step}/{key}" if scope.step else key


def position(key: str, scope: Scope) -> Micros:
    """How far the item has been read. A new one stands at the watermark."""
    assert scope.window is not None
    job = scope.attempt.job
    return (job.positions or {}).get(position_key(key, scope), scope.window[0] + job.lookback)


def _with_references(paths: list[str], pattern: str, scope: Scope) -> list[str]:
    """A path that was found through a secret holds it. So the reference is put back, until `item_scope`."""
    if "${" not in pattern:
        return paths
    paths = [path.replace("${", "$${") for path in paths]
    for found in REFERENCE.finditer(pattern):
        if found[1] and (value := scope.resolve(found[0])):
            paths = [path.replace(value, found[0], 1) for path in paths]
    return paths


def _by_key(values: Iterable[Any]) -> dict[str, Any]:
    items: dict[str, Any] = {}
    repeats: Counter[str] = Counter()
    for value in values:
        text = value if isinstance(value, str) and value else json.dumps(value, sort_keys=True, ensure_ascii=False)
        if len(text) > LONGEST_KEY or storable(text) != text:
            digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]
            text = f"{storable(text)[: LONGEST_KEY - 20]}…{digest}"
        key = text
        while key in items:
            repeats[text] += 1
            key = f"{text} ({repeats[text] + 1})"
        items[key] = value
    return items
