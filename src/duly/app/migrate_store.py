"""Moving a whole installation from SQLite to PostgreSQL."""

from contextlib import closing

from duly.errors import BadValue, NotFound, Refused
from duly.service.views import View
from duly.store import migrate, nodes
from duly.store.admin.copy_store import copy_table, data_version, end_snapshot, lock_if_empty, snapshot
from duly.store.database import Store
from duly.store.tables import whole_schema
from duly.store.transaction import Tx

_LONGEST_IDLE = 600


class Copied(View):
    """The result of copying a store."""

    tables: dict[str, int]
    """The rows of each table, all read back and compared."""
    rows: int


def copy_store(from_url: str, to_url: str, *, schema: str | None = None) -> Copied:
    """Copy all or nothing into an empty PostgreSQL store, within `schema` if given. The source is only read."""
    with (
        closing(Store(from_url)) as source,
        closing(Store(to_url, schema=schema, longest_idle=_LONGEST_IDLE)) as target,
    ):
        if source.dialect.path is None or target.dialect.name != "postgresql":
            raise BadValue("A copy goes from SQLite to PostgreSQL: duly db copy sqlite:///FILE postgresql://HOST/NAME")
        if not source.dialect.path.is_file():
            raise NotFound(f"There is no store at {source.dialect.path}. Check the first URL.")
        with snapshot(source) as old:
            _check_source(old)
            with target.write() as new:
                tables = _copy(old, new)
    return Copied(tables=tables, rows=sum(tables.values()))


def _check_source(old: Tx) -> None:
    if not migrate.is_current(old):
        raise Refused(
            f"{old.dialect.path} is not a store of this version of Duly. If it is an older one, "
            "back it up and run `duly list` on it, which upgrades it."
        )
    if alive := nodes.alive(old, old.now):
        serving = ", ".join(f"process {node.pid} on {node.host}" for node in alive)
        raise Refused(f"Nodes still serve the source ({serving}), and their work would be lost. Stop them first.")


def _copy(old: Tx, new: Tx) -> dict[str, int]:
    if filled := lock_if_empty(new):
        raise Refused(f"The target already contains data, in {filled}. Name an empty database, or a new --db-schema.")
    version = data_version(old)
    tables = {name: copy_table(old, new, table) for name, table in sorted(whole_schema().tables.items())}
    end_snapshot(old)
    if data_version(old) != version:
        raise Refused("The source was changed during the copy, so nothing was copied. Stop what writes to it.")
    return tables
