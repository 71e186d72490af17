"""The options of a task whose job runs elsewhere, and only reports to Duly."""

from datetime import timedelta
from typing import Annotated

from pydantic import BeforeValidator

from duly.model.validation.fields import Definition, PositiveDuration

NOT_FOR_EXTERNAL = ("retries", "when", "locks", "window", "for_each", "undo", "atomic", "concurrency", "inputs")
"""The keys of a task that would need Duly to start or hold the job."""
_SHORTEST_DEFAULT_TIMEOUT = timedelta(hours=1)


class ExternalSpec(Definition):
    """A job that something else starts, and that reports to the task's ping URL."""

    within: PositiveDuration = timedelta(minutes=10)
    """How long after the due time the first ping may arrive. If none does, the occurrence is missed."""

    @property
    def default_timeout(self) -> timedelta:
        """How long after a reported start the end may come, in a task with no `timeout`."""
        return max(self.within, _SHORTEST_DEFAULT_TIMEOUT)


ExternalField = Annotated[
    ExternalSpec,
    BeforeValidator(lambda value: {} if value is True else value, json_schema_input_type=ExternalSpec | bool),
]
