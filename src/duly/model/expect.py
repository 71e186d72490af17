from duly.model.base import Definition


class Expect(Definition):
    def tasks_to_run(self) -> tuple[str, ...]:
        return ()
