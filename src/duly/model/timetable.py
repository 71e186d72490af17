from typing import Literal

from duly.model.base import Definition


class TimetableSpec(Definition):
    def references(self) -> list[tuple[Literal["task", "calendar", "channel"], str, tuple[str | int, ...]]]:
        return []
