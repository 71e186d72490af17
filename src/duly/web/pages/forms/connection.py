"""The form of a connection. It shows the URL of a common database as its parts."""

from functools import partial
from typing import Any

from duly.errors import InvalidDefinition, Problem
from duly.web.pages.forms import urls
from duly.web.pages.forms.field import Field
from duly.web.pages.forms.form import Data, Form

_TYPES = {
    "postgresql": "PostgreSQL",
    "mysql": "MySQL",
    "mariadb": "MariaDB",
    "sqlite": "SQLite",
    "url": "Any other URL",
}
_SQLITE = "sqlite:///"
_part = partial(Field, model=None)
_of_server = partial(_part, shown_if="parts.type=postgresql,mysql,mariadb")


class ConnectionForm(Form):
    def expand(self, data: Any) -> Any:
        data = {"url": data} if isinstance(data, str) else data
        return {**data, "parts": _parts(data.get("url"))} if isinstance(data, dict) else data

    def collapse(self, data: Data, changed: set[str]) -> Data:
        parts = data.pop("parts", {})
        match parts.get("type", "postgresql"):
            case "url":
                return data
            case "sqlite" if parts.get("file"):
                return {**data, "url": _SQLITE + parts["file"]}
            case "sqlite":
                raise InvalidDefinition([Problem("give the path of the database", "parts.file")])
            case scheme:
                urls.check_address(parts, "parts")
                return {**data, "url": urls.join({**parts, "scheme": scheme})}


def _parts(url: object) -> Data:
    if not url:
        return {}
    if isinstance(url, str) and url.startswith(_SQLITE):
        return {"type": "sqlite", "file": url.removeprefix(_SQLITE)}
    parts = urls.split(url)
    if parts and parts["scheme"] in ("postgresql", "mysql", "mariadb"):
        return {**parts, "type": parts["scheme"]}
    return {"type": "url"}


CONNECTION = ConnectionForm(
    [
        _part("parts.type", "Type", "choice", options=_TYPES),
        _of_server("parts.path", "Database"),
        _of_server("parts.host", "Host", example="db.example.com"),
        _of_server("parts.port", "Port", "number", "The usual one"),
        _of_server("parts.user", "User"),
        _of_server(
            "parts.password", "Password", "secret", hint="`${env:NAME}` or `${file:PATH}` keeps it out of the store."
        ),
        _of_server("parts.query", "Options", example="sslmode=require", wide=True),
        _part("parts.file", "File", example="/srv/data/plant.db", shown_if="parts.type=sqlite"),
        _part(
            "url",
            "URL",
            example="${env:WAREHOUSE_URL}",
            wide=True,
            hint="A SQLAlchemy URL, or a broker's.",
            shown_if="parts.type=url",
        ),
    ]
)
