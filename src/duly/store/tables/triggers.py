"""What the file and webhook triggers remember, and the keys of ping URLs."""

from typing import NamedTuple

from duly.store.tables.base import Flag, Key, Serial, index, table
from duly.timing.instants import Micros


class TriggerRecord(NamedTuple):
    """How a task's file or webhook trigger is doing."""

    id: Serial
    task: Key | None  # none once the task is deleted, while its files are pruned
    node: Key | None  # the worker that watches the folder, or the web node that lacks the secret
    token: str | None  # of that worker's watch; each of its writes must carry it
    waiting: str | None  # a sentence on the files that have no run yet
    problem: str | None
    problem_since: Micros | None
    alerted: Flag
    unused_since: Micros | None  # the task is gone, or has another kind of schedule


class SeenFile(NamedTuple):
    """A file that has had its run."""

    trigger_id: int
    name: Key  # a hash of its path below the glob's fixed part
    stamp: str  # its size and times; the contents are read again only when they change
    digest: str
    place: str  # a hash of the host, file system and glob by which it was last seen
    run_id: int
    missing_since: Micros | None  # it is not to be seen from another place, which does not prove that it is gone


class PingKey(NamedTuple):
    task: Key
    digest: Key
    created_at: Micros


triggers = table("triggers", TriggerRecord, index("triggers_task", "task", unique=True), sqlite_autoincrement=True)
seen_files = table("seen_files", SeenFile, key="trigger_id name", sqlite_with_rowid=False)
ping_keys = table("ping_keys", PingKey, index("ping_keys_digest", "digest", unique=True), key="task")
