"""The `approve` step, which waits for a person."""

from typing import Annotated, Literal

from pydantic import Field

from duly.model.validation.fields import Definition, PositiveDuration, one_or_many, or_just

APPROVED = "approved"
"""The reason of an approval step that has succeeded."""


class ApproveSpec(Definition):
    """A question that a person must answer before the later steps run."""

    message: Annotated[str, Field(max_length=1000)] | None = None
    """The question. `{business_date}` and `{PARAMETER}` are filled in."""
    by: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], one_or_many(str)] = ()
    """The users who may answer. By default any operator may."""
    not_starter: bool = False
    """Refuse approval from anyone who started the run by hand, marked it, or repeated or skipped a step."""
    wait: PositiveDuration | None = None
    """How long to wait for an answer before the run fails. By default there is no limit."""


ApproveField = Annotated[ApproveSpec, or_just("message", ApproveSpec | str | Literal[True])]
