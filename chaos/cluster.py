"""Starts the nodes, their store, and the proxies between them."""

import signal
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Literal

import psutil
import psycopg

from chaos.clock import Clock
from chaos.receiver import Receiver
from duly.store.database import Store
from tests.support import postgres
from tests.support.processes import NodeProcess, is_alive, send, with_hooks
from tests.support.proxy import Proxy

StoreKind = Literal["sqlite", "postgres"]
LEASE = 2.0
# With `public` ahead of `pg_catalog` on the search path, this function is the database's clock.
_STEPPED_CLOCK = """
    CREATE TABLE clock AS SELECT 0::bigint AS micros;
    CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz LANGUAGE sql
        AS 'SELECT pg_catalog.clock_timestamp() + micros * interval ''1 microsecond'' FROM public.clock';
    ALTER DATABASE postgres SET search_path = public, pg_catalog
"""


class Cluster:
    """Several nodes on one store. With SQLite they share a clock; with PostgreSQL each has its own clock and proxy."""

    def __init__(self, stack: ExitStack, kind: StoreKind, folder: Path, size: int, without: str = "") -> None:
        self.receiver = stack.enter_context(Receiver())
        self.clock = Clock(folder / "store.clock")
        self.server: Any = None
        self.url = f"sqlite:///{folder}/store.db"
        if kind == "postgres":
            self.server = stack.enter_context(postgres.Postgres())  # type: ignore[no-untyped-call]
            self.server.execute(_STEPPED_CLOCK)
            self.url = self.server.url()
        self.store = stack.enter_context(closing(Store(self.url, clock=None if self.server else self.clock.now)))
        self.nodes: list[NodeProcess] = []
        self.proxies: dict[str, Proxy] = {}
        self.clocks: dict[str, Clock] = {}
        for name in "abcdefgh"[:size]:
            clock = self.clock
            if self.server:
                self.proxies[name] = stack.enter_context(Proxy(self.server.port))
                clock = self.clocks[name] = Clock(folder / f"{name}.clock")
            env = with_hooks(CHAOS_CLOCK=clock.path, CHAOS_NODE=name, CHAOS_WITHOUT=without)
            env |= {"no_proxy": "127.0.0.1", "DULY_ROLES": "scheduler,worker,web", "DULY_PORT": "0"}
            slots = 128 if name == "a" else 32  # with that many, a worker writes results on a second connection
            lease = f"{LEASE:.0f}s"
            node = NodeProcess(self.url, folder, name, env=env, lease=lease, keep_runs=10**7, concurrency=slots)
            self.nodes.append(stack.enter_context(closing(node)))

    def start(self, *, through_proxies: bool = False) -> None:
        for node in self.nodes:
            node.use_store(self.proxies[node.name].before(self.url) if through_proxies else self.url)
            node.start()

    def step_clock(self, seconds: float) -> bool:
        if self.server:
            try:
                self.server.execute(f"UPDATE clock SET micros = {self.clock.offset + round(seconds * 1e6)}")
            except psycopg.OperationalError:
                return False
        self.clock.step(seconds)
        return True

    def kill_server(self) -> None:
        """Send SIGKILL to all PostgreSQL processes, so that none can clean up."""
        lock_file = self.server.data / "postmaster.pid"
        master = psutil.Process(int(lock_file.read_text().split()[0]))
        send(master, signal.SIGSTOP)  # so that it starts no more children
        processes = [*master.children(), master]
        for process in processes:
            send(process, signal.SIGKILL)
        while any(map(is_alive, processes)):
            time.sleep(0.01)
        # Until init has reaped it, a new server would take the dead one for alive.
        for stale in lock_file, *self.server.folder.glob(".s.*.lock"):
            stale.unlink()

    def stop(self, timeout: float) -> list[str]:
        """Stop the nodes with SIGTERM, and return the command lines of the processes that remain."""
        for node in self.nodes:
            node.terminate()
        deadline = time.monotonic() + timeout
        while (left := [each for node in self.nodes for each in node.processes()]) and time.monotonic() < deadline:
            time.sleep(0.1)
        described = []
        for process in left:
            with suppress(psutil.Error):
                described.append(" ".join(process.cmdline()))
        return described
