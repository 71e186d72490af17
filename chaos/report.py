"""Formats the result of a chaos run."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from chaos import recovery
from chaos.checks import CHECKS
from chaos.evidence import Evidence
from chaos.injector import InjectedFault


@dataclass
class Report:
    title: str
    evidence: Evidence
    injected: list[InjectedFault]
    raced: Counter[str]
    violations: dict[str, list[str]]
    seconds: float
    seconds_to_drain: float
    stale_workers: int
    tracebacks: list[str]

    @property
    def occurrences(self) -> Counter[str]:
        counted: Counter[str] = Counter()
        for run in self.evidence.runs:
            counted[run.state] += run.occurrences if run.origin != "catch_up" else 0
        return counted

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        evidence = self.evidence
        total = self.occurrences.total()
        yield f"{self.title}: {len(self.injected):,} faults over {total:,} occurrences in {self.seconds:.0f} s"
        yield f"  occurrences: {_format_counts(self.occurrences)}"
        reasons = Counter(attempt.reason or attempt.state for attempt in evidence.attempts.values())
        yield f"  attempts: {_format_counts(reasons)}"
        yield f"  {len(evidence.executions):,} jobs executed, {len(evidence.messages):,} alert messages received"
        yield f"  sent from outside: {_format_counts(Counter({task: len(it) for task, it in evidence.sent.items()}))}"
        yield f"  repairs: {_format_counts(evidence.repairs.done)}"
        yield f"  racing commands: {_format_counts(self.raced)}"
        yield f"  {self.stale_workers:,} times a live process found its lease ended"
        yield "  fault                  count   seconds to the next job: median, worst"
        times = recovery.times(evidence, self.injected)
        for kind, count in sorted(Counter(fault.kind for fault in self.injected).items()):
            yield f"  {kind.replace('_', ' '):22}{count:6}   {_median_and_worst(times.get(kind, []))}".rstrip()
        rescues = recovery.rescues(evidence, self.injected)
        yield f"  from a worker's kill to its runs' next attempt: {_median_and_worst(rescues)}"
        yield f"  from the last fault until every run had ended: {self.seconds_to_drain:.1f}"
        for promise in (each.__name__.replace("_", " ") for each in CHECKS):
            found = self.violations.get(promise, [])
            yield f"  {promise}: {f'{len(found):,} VIOLATIONS' if found else 'held'}"
            yield from (f"    {violation}" for violation in found[:5])
        yield from (f"  unexpected error in a node's log: {line}" for line in self.tracebacks[:5])


def _format_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.most_common())


def _median_and_worst(seconds: list[float]) -> str:
    return f"{median(seconds):.1f}, {max(seconds):.1f}" if seconds else ""
