"""Drops files, delivers webhooks and sends pings during the faults, as partners and other machines would."""

import hmac
import itertools
import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from random import Random
from typing import Any

import httpx
import psutil

from chaos.cluster import Cluster
from chaos.workload import EXTERNAL, FILES, HOOK, HOOK_SECRET, Workload

_PACE = 0.4
_GIVE_UP_AFTER = 120
_REPEATED = 0.2


class Outside:
    """Three senders. Each request goes to any node, again until it is answered, and now and then once more."""

    def __init__(self, cluster: Cluster, workload: Workload, ping_url: str, seed: int) -> None:
        self.sent: dict[str, list[str]] = {FILES: [], HOOK: [], EXTERNAL: []}
        self._cluster, self._workload, self._rng = cluster, workload, Random(seed)
        self._ping_path = httpx.URL(ping_url).path
        self._client = httpx.Client(timeout=1, trust_env=False)
        self._stopping = threading.Event()
        self._threads = ThreadPoolExecutor(3)
        senders = {FILES: self._drop_file, HOOK: self._deliver, EXTERNAL: self._ping}
        self._futures: list[Future[None]] = [self._threads.submit(self._keep, *each) for each in senders.items()]

    def close(self) -> None:
        """Stop, once what has been begun is answered."""
        self._stopping.set()
        self._threads.shutdown()
        self._client.close()
        for future in self._futures:
            future.result()

    def _keep(self, task: str, send: Callable[[str], None]) -> None:
        for number in itertools.count():
            if self._stopping.wait(_PACE):
                return
            send(name := f"{task}-{number}")
            self.sent[task].append(name)

    def _drop_file(self, name: str) -> None:
        (aside := self._workload.inbox / ".upload").write_text(name)
        aside.rename(self._workload.inbox / name)

    def _deliver(self, name: str) -> None:
        body = json.dumps({"name": name}).encode()
        signature = hmac.digest(HOOK_SECRET.encode(), body, "sha256").hex()
        headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": name}
        self._post(f"/hooks/{HOOK}", content=body, headers=headers)

    def _ping(self, name: str) -> None:
        self._post(f"{self._ping_path}/start", params={"rid": name})
        self._post(self._ping_path, params={"rid": name}, content=name)

    def _post(self, path: str, **request: Any) -> None:
        deadline, last = time.monotonic() + _GIVE_UP_AFTER, "no node was up"
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if urls := self._consoles():
                    answer = self._client.post(self._rng.choice(urls) + path, **request)
                    if answer.is_success and self._rng.random() > _REPEATED:
                        return
                    last = answer.text
            time.sleep(0.05)
        raise RuntimeError(f"A request was never accepted: {last}")

    def _consoles(self) -> list[str]:
        """Return the addresses on which the nodes listen now. A dead one's port may be someone else's."""
        sockets = []
        for node in self._cluster.nodes:
            with suppress(psutil.Error):
                sockets += node.service.net_connections("tcp4") if node.service.is_running() else []
        return [f"http://127.0.0.1:{each.laddr.port}" for each in sockets if each.status == psutil.CONN_LISTEN]
