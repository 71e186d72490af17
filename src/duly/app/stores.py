from duly.model.settings import Settings
from duly.store.database import Store


def open_store(settings: Settings) -> Store:
    """It connects on first use."""
    longest_idle = settings.lease.total_seconds() * 2 / 3
    return Store(settings.database_url or "", schema=settings.db_schema, longest_idle=longest_idle)
