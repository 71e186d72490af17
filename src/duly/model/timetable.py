from duly.model.base import Definition


class TimetableSpec(Definition):
    def references(self) -> list[tuple[str, str, tuple[str | int, ...]]]:
        return []
