"""What the rest of Duly may ask of a data action, and the helpers that the actions' options share."""

import re
from abc import abstractmethod
from typing import Annotated, Any, ClassVar

from pydantic import StringConstraints, ValidationInfo, ValidatorFunctionWrapHandler, WrapValidator

from duly.model.validation.fields import Definition

WINDOW_PLACEHOLDER = re.compile(r"\{window_(?:start|end)[:}]")
RESOLVED = {"resolved": True}
"""The validation context of options whose secrets have been filled in."""
RAW_BYTES = re.compile("[\udc80-\udcff]+")
"""How Python holds the bytes of a file's name or a variable that are not UTF-8."""


def _keep_raw_bytes(value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    """Let a secret hold any bytes. Pydantic refuses them in a string that has constraints."""
    if info.context == RESOLVED and isinstance(value, str) and RAW_BYTES.search(value):
        return value.strip()
    return validate(value)


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), WrapValidator(_keep_raw_bytes)]


class DataAction(Definition):
    """The options of an action that Duly's own code runs in a warm child: all but `command` and `python`."""

    module: ClassVar[str]
    """The module with its `run(spec, ctx)` and `preview`, and perhaps `undo` and `commit`. Imported on first use."""
    sql_keys: ClassVar[tuple[str, ...]] = ()
    """The options that hold SQL. No secret is substituted into them."""
    outlives_worker: ClassVar[bool] = False
    """Whether its work continues elsewhere when the worker is lost, so that another worker can follow it."""
    keeps_undo_data: ClassVar[bool] = False
    """Whether its `commit` must be called after an atomic run has succeeded."""

    @abstractmethod
    def describe(self) -> str:
        """Return the action in a short line, without secrets."""

    def connections(self) -> tuple[str, ...]:
        """Return the names of the connections that it uses."""
        return ()

    @property
    def transaction_connection(self) -> str | None:
        """The connection whose transaction covers all of its writes, if there is one."""
        return None

    @property
    def undoes_itself(self) -> bool:
        """Whether it can stand in an atomic task with neither a transaction nor an `undo` of the user's."""
        return False

    @property
    def keeps_position(self) -> bool:
        """Whether it remembers how far it has read, with no window."""
        return False

    @property
    def needs_window(self) -> bool:
        """Whether a task without a `window` is refused."""
        return False


def connection_names(*connections: str | None) -> tuple[str, ...]:
    """Return those that name a connection, and are neither a URL nor a secret."""
    return tuple(dict.fromkeys(name for name in connections if name and "://" not in name and "${" not in name))


def shown_connection(connection: str) -> str:
    """Return a name as it is, or a URL without its user, password and query."""
    scheme, separator, rest = connection.partition("://")
    if not separator:
        return connection
    place, _, query = rest.partition("?")
    if "@" in query and ":" in place:  # perhaps a password that holds a '?'
        return f"{scheme}://…"
    return f"{scheme}://{place.rpartition('@')[2]}"
