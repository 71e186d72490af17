"""The settings of a node and its store."""

import re
import socket
from datetime import timedelta
from ipaddress import ip_network
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from duly.model.runs.state import Role
from duly.model.validation.fields import Definition, Duration, PositiveDuration, Size


def _split(value: Any) -> Any:
    return [word.strip() for word in value.split(",") if word.strip()] if isinstance(value, str) else value


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w.~-]+)*/?", text, re.ASCII | re.IGNORECASE):
        raise ValueError(f"{text!r} is not a plain web address. Write it like https://example.com/duly")
    return text


def _network(text: str) -> str:
    try:
        return str(ip_network(text, strict=False))
    except ValueError:
        raise ValueError(f"{text!r} is not an IP address or network. Write it like 10.0.0.5 or 10.0.0.0/8") from None


COMMA_SEPARATED = BeforeValidator(_split)


class Settings(Definition):
    """A node's settings. Each comes from a flag, a `DULY_*` variable or the settings file, in that order."""

    database_url: str | None = None
    """The store. By default a SQLite file in the user's data folder."""
    db_schema: str | None = None
    """The PostgreSQL schema that holds Duly's tables."""

    roles: Annotated[tuple[Role, ...], COMMA_SEPARATED, Field(min_length=1)] = ("scheduler", "worker", "web")
    """What a node does."""
    categories: Annotated[tuple[str, ...], COMMA_SEPARATED] = ()
    """The categories that a worker takes. By default all."""
    concurrency: int = Field(default=32, ge=1, le=10_000)
    """How many runs a worker runs at once."""
    machine: str = Field(default_factory=socket.gethostname)
    """The name that a task's `host` must match. By default the host name."""
    lease: Annotated[PositiveDuration, Field(ge=timedelta(seconds=1))] = timedelta(seconds=15)
    """How long a node may be silent before its runs count as lost."""
    poll: PositiveDuration = timedelta(seconds=1)
    """How often an idle node polls the store, in case it has missed a wake-up."""
    kill_after: Duration = timedelta(seconds=10)
    """The time between TERM and KILL when a job is stopped."""
    output_limit: Size = Field(default=1024 * 1024, ge=1024)
    """How much output of one attempt is kept. Longer output keeps only its start and its end."""

    host: str = "127.0.0.1"
    """The address that the console listens on."""
    port: int = Field(default=8470, ge=0, le=65535)
    """The console's port."""
    public_url: Annotated[str, AfterValidator(_web_address)] | None = None
    """The console's address as people reach it, with any path prefix. Alerts link to it."""
    allowed_hosts: Annotated[tuple[str, ...], COMMA_SEPARATED] = ()
    """Other host names that the console accepts, such as `duly.internal` or `*.example.com`."""
    trusted_proxies: Annotated[tuple[Annotated[str, AfterValidator(_network)], ...], COMMA_SEPARATED] = ()
    """The addresses or networks of proxies whose `X-Forwarded-For` and `X-Forwarded-Proto` are trusted."""

    heartbeat_url: str | None = None
    """A URL that a healthy node requests regularly, so that an outside monitor notices if the node is down."""
    heartbeat_every: PositiveDuration = timedelta(minutes=1)
    """How often `heartbeat_url` is fetched."""

    keep_runs_for: PositiveDuration = timedelta(days=30)
    """How long ended runs and their logs are kept."""
    keep_failures_for: PositiveDuration = timedelta(days=90)
    """How long failed and missed runs are kept."""
    keep_runs: int = Field(default=1000, ge=1)
    """The maximum number of ended runs to keep for each task and state."""
