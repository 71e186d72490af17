"""Settings from flags, `DULY_*` variables and a TOML file, in that order."""

import os
import tomllib
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, TypedDict

import platformdirs
from pydantic import ValidationError

from duly.errors import BadValue, InvalidDefinition, Problem
from duly.model import node_store
from duly.model.node_store import NodeStore, store_name, without_password
from duly.model.runs.state import Role
from duly.model.settings import Settings
from duly.store.database import IN_MEMORY, Store

_NO_PASSWORD = (
    "A job is not given the password of its node's store. If that is the cause, pass the whole URL in the task: "
    'env: {DULY_DATABASE_URL: "${env:DULY_DATABASE_URL}"}'
)


_Duration = str | float | timedelta


class SettingKeys(TypedDict, total=False):
    """The keywords of `Scheduler(...)`, for type checkers. `Settings` says what each means."""

    database_url: str | None
    db_schema: str | None
    roles: Sequence[Role] | str | None
    categories: Sequence[str] | None
    concurrency: int | None
    machine: str | None
    lease: _Duration | None
    poll: _Duration | None
    kill_after: _Duration | None
    output_limit: int | str | None
    host: str | None
    port: int | None
    public_url: str | None
    allowed_hosts: Sequence[str] | None
    trusted_proxies: Sequence[str] | None
    heartbeat_url: str | None
    heartbeat_every: _Duration | None
    keep_runs_for: _Duration | None
    keep_failures_for: _Duration | None
    keep_runs: int | None


def settings_file() -> Path:
    return Path(os.environ.get("DULY_CONFIG") or platformdirs.user_config_path("duly") / "config.toml").expanduser()


def load_settings(**flags: Any) -> Settings:
    """Merge and check the settings. A flag that is None was not given."""
    variables = {name: os.environ.get(f"DULY_{name.upper()}") or None for name in Settings.model_fields}
    path = settings_file()
    layers = {str(path): _read(path), "environment": variables, "": flags}
    given = {
        name: (value, where) for where, layer in layers.items() for name, value in layer.items() if value is not None
    }
    values = {name: value for name, (value, _) in given.items()}
    if node := node_store.current():
        own = {name for name, (_, where) in given.items() if _is_jobs_choice(node, name, where)}
        values |= _store_in_job(node, values.get("database_url"), own)
    values.setdefault("database_url", f"sqlite:///{platformdirs.user_data_path('duly') / 'duly.db'}")
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        from duly.model.validation.errors import UnknownKey, explain

        problems = []
        for keys, message in explain(error, Settings):
            name = str(keys[0]) if keys else ""
            where = given[name][1] if name in given else ""
            if where == "environment":
                problems.append(Problem(message, f"DULY_{name.upper()}"))
            else:
                problems.append(Problem(message, "" if keys and isinstance(keys[0], UnknownKey) else name, where))
        raise InvalidDefinition(problems) from None


def load_program_settings(**given: Any) -> Settings:
    """Load a Scheduler's settings. In a job of `serve --app`, the store being served replaces the program's own."""
    settings = load_settings(**given)
    node = node_store.current()
    if node and node.replaces == store_name(settings.database_url, settings.db_schema):
        served = load_settings(**{**given, "database_url": None, "db_schema": None})
        # Where they are the same, only the program's own URL may have the password.
        return settings if node.replaces == store_name(served.database_url, served.db_schema) else served
    return settings


def _is_jobs_choice(node: NodeStore, name: str, where: str) -> bool:
    """Return whether a job has given the setting itself, rather than found it in the worker's variables or file."""
    return not where or node.is_set_by_job(f"DULY_{name.upper()}" if where == "environment" else "DULY_CONFIG")


def _store_in_job(node: NodeStore, url: object, own: set[str]) -> dict[str, Any]:
    """Return the settings that lead a job to its node's store, unless it has named another itself."""
    schema = {} if "db_schema" in own else {"db_schema": node.schema}
    if isinstance(url, str) and without_password(url) == node.url:
        return schema  # this URL may have the password
    if "database_url" in own:
        return {}
    if node.url == IN_MEMORY:
        raise BadValue(
            "This job's node keeps its store in memory, where a job cannot open it. "
            "Give the node a file, or name another store with --db or Scheduler(url)."
        )
    return {"database_url": node.url, **schema}


def _read(path: Path) -> dict[str, Any]:
    if not os.environ.get("DULY_CONFIG") and not os.access(path, os.F_OK):
        return {}
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BadValue(f"The settings file {path} cannot be read: {error}. Fix it, or set DULY_CONFIG.") from None


def open_store(settings: Settings) -> Store:
    """Make the store that the settings name. It connects on first use."""
    longest_idle = settings.lease.total_seconds() * 2 / 3
    store = Store(settings.database_url or "", schema=settings.db_schema, longest_idle=longest_idle)
    if (node := node_store.current()) and node.has_password and node.url == store.url:
        store.advice = _NO_PASSWORD
    return store
