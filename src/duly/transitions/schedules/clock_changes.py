"""Planning again when the clock was wrong, or the zones' rules have changed."""

import logging
import zoneinfo
from functools import cache
from pathlib import Path
from zlib import crc32

import tzdata

from duly.store import meta
from duly.store.definitions import tasks
from duly.store.runs import blocked
from duly.store.transaction import Tx
from duly.timing.instants import HOUR, Micros, iso
from duly.transitions.definitions import catalog
from duly.transitions.schedules.plan import set_cursors

log = logging.getLogger(__name__)

# A smaller step back repeats nothing: the cursors wait for the clock to catch up.
CORRECTION = HOUR


def recover_from_jump(tx: Tx, now: Micros) -> int:
    """Bring back the schedules that stand in the future, and return how many there were."""
    if ahead := tasks.scheduled_names(tx, cursor_after=now + CORRECTION):
        tx.lock("definitions")
    wrong = tasks.named(tx, ahead, lock=True).values()
    if wrong:
        furthest = iso(max(row.cursor or 0 for row in wrong))
        log.warning("The clock has been set back from %s or later. Planning %d schedules again.", furthest, len(wrong))
        # A new epoch, or the runs that were written under the wrong clock would stand in for the real ones.
        set_cursors(tx, (row._replace(epoch=now, cursor=now) for row in wrong))
        blocked.release_from_the_future(tx, now, now + CORRECTION)
    return len(wrong)


def adopt_zone_rules(tx: Tx, version: str) -> None:
    """Recompute next times if the zone database has changed. The cursors stay, so nothing overdue is lost."""
    if meta.read(tx, "zone_rules") == version:
        return
    tx.lock("definitions")
    rows = tasks.named(tx, tasks.scheduled_names(tx), lock=True).values()
    set_cursors(tx, rows)
    meta.write(tx, "zone_rules", version)
    catalog.changed(tx)


@cache
def installed_zone_rules() -> str:
    """Identify the zone database. zoneinfo prefers the system's files to the package's, so both count."""
    system = [Path(folder, name) for folder in zoneinfo.TZPATH for name in ("tzdata.zi", "+VERSION")]
    return " ".join([tzdata.IANA_VERSION, *(f"{crc32(path.read_bytes()):x}" for path in system if path.is_file())])
