from duly.model.settings import Settings
from duly.store.database import Store


class Watcher:
    def __init__(self, store: Store, settings: Settings) -> None:
        pass

    def step(self) -> float:
        return 60
