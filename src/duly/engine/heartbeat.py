from collections.abc import Callable

from duly.model.settings import Settings


class Pinger:
    def __init__(self, settings: Settings, is_healthy: Callable[[], bool]) -> None:
        pass

    def step(self) -> float:
        return 60
