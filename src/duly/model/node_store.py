"""Passes to a job which store its node serves, so that `duly` and `Scheduler()` in the job open no other by default."""

import os
import re
from collections.abc import Mapping
from contextvars import ContextVar
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, urlencode

from duly.model.masking import WHOLE_URL_PASSWORD

VARIABLE = "DULY_NODE_STORE"
_CHOOSE_A_STORE = ("DULY_DATABASE_URL", "DULY_DB_SCHEMA", "DULY_CONFIG")
_PASSWORD_OPTION = re.compile(r"(?<=[?&])\w*(password|secret|_key)=[^&]*&?", re.IGNORECASE)


class NodeStore(NamedTuple):
    """Where a node's store is. It never holds a password."""

    url: str
    schema: str | None
    has_password: bool
    inherited: Mapping[str, str]
    """The worker's variables that name a store, for a job that sees them. They are not the job's own choice."""
    replaces: str | None = None
    """Under `serve --app`: the `store_name` of the store that the program itself names."""

    @classmethod
    def of(cls, url: str, schema: str | None, replaces: str | None = None) -> Self:
        return cls(without_password(url), schema, without_password(url) != url, {}, replaces)

    def inheriting(self) -> Self:
        """Return this store as it is passed to a job that keeps the worker's `DULY_*` variables."""
        seen = {name: without_password(os.environ[name]) for name in _CHOOSE_A_STORE if name in os.environ}
        return self._replace(inherited=seen)

    def is_set_by_job(self, variable: str) -> bool:
        value = os.environ.get(variable)
        return bool(value and without_password(value) != self.inherited.get(variable))

    def as_variable(self) -> dict[str, str]:
        fields = {"url": self.url, "schema": self.schema, "login": "needed" * self.has_password, **self.inherited}
        fields["replaces"] = self.replaces
        return {VARIABLE: urlencode({name: value for name, value in fields.items() if value}, errors="surrogateescape")}


of_thread: ContextVar[NodeStore | None] = ContextVar("node_store", default=None)
"""Set around a job that runs in the worker's own process, where a variable would reach the whole program."""


def current() -> NodeStore | None:
    """Return the store of the node that runs this code as a job, or None outside a job."""
    if found := of_thread.get():
        return found.inheriting()
    fields = dict(parse_qsl(os.environ.get(VARIABLE, ""), errors="surrogateescape"))
    if "url" not in fields:
        return None
    url, schema, login, replaces = (fields.pop(name, "") for name in ("url", "schema", "login", "replaces"))
    return NodeStore(url, schema or None, bool(login), fields, replaces or None)


def store_name(url: str | None, schema: str | None) -> str:
    """Identify a store as it was written, without its password."""
    return f"{without_password(url or '')} {schema or ''}"


def without_password(url: str) -> str:
    if _PASSWORD_OPTION.search(url):
        url = _PASSWORD_OPTION.sub("", url).rstrip("?&")
    return WHOLE_URL_PASSWORD.sub(lambda found: found[1].removesuffix(":") + "@", url)
