from duly.model.settings import Settings
from duly.store.database import Store


class Courier:
    def __init__(self, store: Store, settings: Settings) -> None:
        pass

    def step(self) -> float:
        return 60

    def flush(self) -> None:
        """Try what is due once, and wait for the answers."""
