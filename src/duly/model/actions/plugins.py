"""Actions that other packages add through the `duly.actions` entry point."""

from abc import abstractmethod
from functools import cache
from typing import TYPE_CHECKING, Any

from pydantic import Field, JsonValue

from duly.errors import BadValue
from duly.model.actions.base import DataAction
from duly.model.validation.fields import Definition

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class Action(Definition):
    """The base of an added action. Its fields are the keys that users write under the action's name."""

    @abstractmethod
    def describe(self) -> str:
        """The action in a short line."""

    @abstractmethod
    def run(self, ctx: Any) -> JsonValue:
        """Do the work, in a child process. `ctx` is a `duly.Context`; the return value is the result."""

    def preview(self, ctx: Any) -> list[str]:
        """What `run` would read or touch, a line each."""
        return [self.describe()]

    def connections(self) -> tuple[str, ...]:
        """The names of the connections that it reaches through `ctx.connection_url`."""
        return ()

    @property
    def needs_window(self) -> bool:
        """Override this to have a task without a `window` refused."""
        return False

    def undo(self, ctx: Any) -> None:
        """Override this to let the action stand in an atomic task. It may be called twice, or after half a run."""
        raise NotImplementedError

    def commit(self, ctx: Any) -> None:
        """Called after an atomic run has succeeded: drop whatever was kept for `undo`."""


@cache
def installed_actions() -> "dict[str, EntryPoint]":
    """Return the entry points of the installed plugins, by name."""
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group="duly.actions")}


class PluginCall(DataAction):
    """An action from another Python package. The package is needed to save or run the task, but not to view it."""

    keeps_undo_data = True

    name: str
    """The name of its entry point."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """The action's own keys."""

    def load(self) -> Action:
        """Import the plugin and build its action. Raises pydantic's ValidationError if the options do not fit."""
        if self.name not in installed_actions():
            raise BadValue(f"no installed package offers the action {self.name!r}. Install it beside Duly")
        try:
            action: type[Action] = installed_actions()[self.name].load()
        except Exception as error:
            raise BadValue(f"the package that offers the action {self.name!r} cannot be imported: {error}") from error
        return action.model_validate(self.options)

    def describe(self) -> str:
        action = self._loaded()
        return self.name if action is None else action.describe()

    def connections(self) -> tuple[str, ...]:
        action = self._loaded()
        return () if action is None else action.connections()

    @property
    def undoes_itself(self) -> bool:
        action = self._loaded()
        return action is not None and type(action).undo is not Action.undo

    @property
    def needs_window(self) -> bool:
        action = self._loaded()
        return action is not None and action.needs_window

    def _loaded(self) -> Action | None:
        try:
            return self.load()
        except ValueError:  # a missing package must not break a listing
            return None
