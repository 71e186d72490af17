"""The options of the `celery` action."""

from pydantic import Field, JsonValue

from duly.model.actions.base import DataAction, Text, connection_names, shown_connection


class CelerySpec(DataAction):
    """A task to send to Celery workers. By default the run waits for its result."""

    module = "duly.execution.actions.celery"
    outlives_worker = True

    task: Text
    """The Celery task's name. It gets `params`, `window_start`, `window_end` and `item` as keywords."""
    broker: Text
    """The Celery broker: a connection's name, or a URL."""
    backend: Text | None = None
    """The Celery result backend. By default the broker, if that is Redis."""
    queue: Text = "celery"
    """The queue to send to."""
    args: tuple[JsonValue, ...] = ()
    """Positional arguments."""
    wait: bool = True
    """Wait for the task's result. If false, the run succeeds once the task is sent, as with celery beat."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """Other Celery settings, such as `broker_transport_options`."""

    def describe(self) -> str:
        return f"celery {self.task} → {shown_connection(self.broker)}"

    def connections(self) -> tuple[str, ...]:
        return connection_names(self.broker, self.backend)
