"""Who is told, and of what."""

from typing import Annotated

from duly.model.base import Definition
from duly.model.names import Name
from duly.model.shorthand import one_or_many, or_just


class Notify(Definition):
    to: Annotated[tuple[Name, ...], one_or_many(str)] = ("default",)


NotifyField = Annotated[Notify, or_just("to", Notify | str | list[str])]


class ChannelSpec(Definition):
    url: str | None = None
    mail: str | None = None
