from duly.store.database import Store


class TrendFolder:
    def __init__(self, store: Store) -> None:
        pass

    def step(self) -> float:
        return 60
