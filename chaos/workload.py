"""The tasks that run through the faults, and what the checker must know of them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chaos.jobs import SHELL_JOB
from duly.timing.instants import HOUR, SECOND, Micros, iso

CAPACITY = 2
BYSTANDER = "bystander"
PURGED = ("purged-replaced", "purged-reacting")
FILES, HOOK, EXTERNAL = "files", "hook", "external"
HOOK_SECRET = "only for the chaos run"
_POLICIES = (
    {"misfire": "run_all", "overlap": "allow"},
    {"misfire": "run_all", "overlap": "allow"},
    {"misfire": "run_all", "overlap": "queue"},
    {"misfire": "run_once", "overlap": "skip"},
    {"misfire": "skip", "grace": "2s", "overlap": "queue", "max_queued": 2},
)
_RETRIES = {"count": 2, "delay": "200ms"}


@dataclass
class Workload:
    log_path: Path
    alert_url: str
    start: Micros
    ticks: int
    """How many plain tasks are due each second, beside the rest."""
    end: Micros | None = None
    tasks: dict[str, dict[str, Any]] = field(default_factory=dict)
    contested: list[str] = field(default_factory=list)
    """The tasks over which the operators race."""

    def __post_init__(self) -> None:
        self.log_path.touch()
        self.start -= self.start % SECOND
        for n in range(self.ticks):
            self._add(f"tick-{n}", _POLICIES[n % len(_POLICIES)], isolation="thread", retries=_RETRIES)
        for n in range(3):
            self._add(f"pooled-{n}", seconds=0.5, locks=["pool"], retries=_RETRIES, isolation="thread")
        self._add(
            "pooled-alone", {"every": "3s", "max_queued": 3}, seconds=0.2, locks=[{"name": "pool", "mode": "exclusive"}]
        )
        for n in range(2):
            self._add(f"serial-{n}", seconds=0.25, project="serial", isolation="thread")
            window = {"start": iso(self.start - 20 * SECOND), "max": "4s"}
            self._add(f"window-{n}", seconds=0.05, fails=0.1, window=window, retries=_RETRIES, isolation="thread")
            self._add(f"shell-{n}", {"overlap": "allow"}, seconds=1.5, command=SHELL_JOB, retries=_RETRIES)
        self._add("slow", seconds=2, retries=_RETRIES)
        self._add("flaky", {"overlap": "allow"}, fails=0.5, retries=_RETRIES, isolation="thread")
        self._add("upstream", {"overlap": "allow"}, seconds=0.2, fails=0.3, isolation="thread")
        for name in "flaky", "upstream":
            self.tasks[name]["notify"] = {"to": "hook", "on": ["every_failure"]}
        for kind in "succeeded", "failed":
            self._add(f"after-{kind}", isolation="thread", retries=_RETRIES)
            event = {"type": kind, "tasks": ["upstream"]}
            self.tasks[f"after-{kind}"]["schedule"] = {"event": event, "start": iso(self.start - HOUR)}
        self._add(BYSTANDER, _POLICIES[0], isolation="thread", retries=_RETRIES)
        self._add_contested()
        self._add_outside()

    @property
    def inbox(self) -> Path:
        return self.log_path.with_name("inbox")

    def _add_outside(self) -> None:
        """Add the tasks whose runs come from files, webhooks and pings."""
        self.inbox.mkdir()
        triggers = {
            FILES: {"file": {"glob": f"{self.inbox}/*", "stable_for": "200ms"}},
            HOOK: {"webhook": {"secret": HOOK_SECRET}},
        }
        for name, trigger in triggers.items():
            self._add(name, isolation="thread", retries=_RETRIES)
            self.tasks[name]["schedule"] = {**trigger, "start": iso(self.start - HOUR)}
        self.tasks[EXTERNAL] = {"external": True}

    def _add_contested(self) -> None:
        expect = {"failures_in_a_row": {"limit": 1, "then": "pause"}}
        for name in "replaced-0", "replaced-1", PURGED[0]:
            # Only a started run is replaced. Those that a fault leaves queued go one by one, and would delay the end.
            self._add(name, {"overlap": "replace", "max_queued": 3}, seconds=1.5)
            self.contested.append(name)
        for name in "reacting-0", "reacting-1", "reacting-2", PURGED[1]:
            self._add(name, seconds=0.1, fails=0.6, expect=expect, locks=["shared"], isolation="thread")
            self.contested.append(name)

    def _add(
        self, name: str, schedule: dict[str, Any] | None = None, seconds: float = 0, fails: float = 0, **keys: Any
    ) -> None:
        self.tasks[name] = {
            **({} if "command" in keys else {"python": "chaos.jobs:work"}),
            "params": {"log_path": str(self.log_path), "seconds": seconds, "fails": fails},
            "schedule": {"every": "1s", "start": iso(self.start), **(schedule or {"max_queued": 3})},
            **keys,
        }

    def definitions(self, *names: str) -> dict[str, Any]:
        """The definitions of those tasks, or of all."""
        return {
            "defaults": {"timezone": "UTC", "cwd": str(self.log_path.parent)},
            "channels": {"hook": {"url": self.alert_url}},
            "locks": {"pool": {"capacity": CAPACITY}},
            "projects": {"serial": {"serial": True}},
            "tasks": {name: self.tasks[name] for name in names or self.tasks},
        }

    def finish_at(self, end: Micros) -> None:
        self.end = end
        for name in self.intervals:
            self.tasks[name]["schedule"]["end"] = iso(end)

    @property
    def intervals(self) -> dict[str, Micros]:
        every = {name: task.get("schedule", {}).get("every") for name, task in self.tasks.items()}
        return {name: int(text.removesuffix("s")) * SECOND for name, text in every.items() if text}

    def tasks_with(self, key: str) -> list[str]:
        return [name for name, task in self.tasks.items() if key in task]

    def limits(self) -> dict[str, tuple[int, dict[str, int]]]:
        """For each thing that jobs share: its capacity, and how much of that each task takes."""
        locks = {name: self.tasks[name]["locks"] for name in self.tasks_with("locks")}
        pool = {name: 1 if own == ["pool"] else CAPACITY for name, own in locks.items() if own != ["shared"]}
        alone = [name for name in self.tasks_with("schedule") if self.tasks[name]["schedule"].get("overlap") != "allow"]
        return {
            "the lock pool": (CAPACITY, pool),
            "the lock shared": (1, dict.fromkeys(locks.keys() - pool.keys(), 1)),
            "the serial project": (1, dict.fromkeys(self.tasks_with("project"), 1)),
            **{f"the task {name}": (1, {name: 1}) for name in alone},
        }
