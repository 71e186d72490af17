"""The options of the `http` action."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from duly.errors import BadValue
from duly.model.actions.base import WINDOW_PLACEHOLDER, DataAction, Text, shown_connection
from duly.model.validation.fields import SCALAR_AS_TEXT, PositiveDuration, Size, one_or_many

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def _check_address(url: str) -> str:
    if not url.lower().startswith(("http://", "https://", "${")):
        raise BadValue("the URL must start with http:// or https://")
    return url


def _check_header(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        raise BadValue(f"{name!r} cannot name a header. Use letters, digits and '-'")
    return name


def _check_status(value: Any) -> str:
    if not re.fullmatch(r"[1-5](\d\d|xx)", status := str(value).strip().lower()):
        raise BadValue(f"{value!r} is not a status. Write a number such as 404, or a class such as 2xx")
    return status


HeaderName = Annotated[str, AfterValidator(_check_header)]
Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
Status = Annotated[str, BeforeValidator(_check_status, json_schema_input_type=int | str)]


class HttpSpec(DataAction):
    """A request to send."""

    module = "duly.execution.actions.http"

    url: Annotated[Text, AfterValidator(_check_address)]
    """The URL. Placeholders such as `{window_start}`, `{item}` and `{PARAMETER}` are filled in, percent-encoded."""
    method: Annotated[Method, BeforeValidator(lambda value: str(value).strip().upper())] = "GET"
    """The request's method."""
    headers: dict[HeaderName, Annotated[str, SCALAR_AS_TEXT]] = Field(default_factory=dict)
    """Headers to send."""
    params: dict[str, Annotated[str, SCALAR_AS_TEXT]] = Field(default_factory=dict)
    """Values to add to the URL's query. They may contain placeholders."""
    body: str | dict[str, JsonValue] | list[JsonValue] | None = None
    """Text to send as it is. A mapping or a list is sent like `json`."""
    json_: JsonValue = Field(default=None, alias="json")
    """A value to send as JSON. Its strings may contain placeholders."""
    accept: Annotated[tuple[Status, ...], one_or_many(int | str), Field(min_length=1)] = ("2xx",)
    """The statuses that count as success, such as `[2xx, 404]`."""
    timeout: PositiveDuration = timedelta(seconds=30)
    """How long the request may take, including redirects."""
    max_size: Size = 16 * 1024 * 1024
    """The largest response that is read. A larger one fails the run."""
    ca_file: Text | None = None
    """A PEM file with the certificate authorities to trust, in place of the system's."""

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_url(cls, data: Any) -> Any:
        return {"url": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.body is not None and self.json_ is not None:
            raise BadValue("'body' and 'json' cannot be used together. Keep one")
        return self

    def describe(self) -> str:
        return f"{self.method} {shown_connection(self.url)}"

    @property
    def undoes_itself(self) -> bool:
        return self.method in ("GET", "HEAD")

    @property
    def needs_window(self) -> bool:
        return bool(WINDOW_PLACEHOLDER.search(str((self.url, self.params, self.headers, self.json_body))))

    @property
    def json_body(self) -> Any:
        """The value to send as JSON, whichever key gives it."""
        return self.body if isinstance(self.body, dict | list) else self.json_
