"""Run Duly and its peers in turn on this machine, and print the medians as a table. Use a quiet machine."""

import argparse
import statistics
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from bench.comparisons import Comparison, Figure, comparisons
from bench.trial import Trial
from tests.support.postgres import Postgres

STORES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
_SCALES = {"µs": 10**6, "ms": 1000, "%": 100}


def measure(chosen: Sequence[Comparison], rounds: int) -> dict[Trial, list[Any]]:
    trials = list(dict.fromkeys(figure.trial for row in chosen for figure in (row.ours, row.peer) if figure))
    results: dict[Trial, list[Any]] = defaultdict(list)
    with Postgres(durable=True) as postgres:
        for number in range(rounds):
            for trial in trials[:: -1 if number % 2 else 1]:
                if number and trial.module in ("pages", "statements"):
                    continue  # these repeat their requests within one trial, or count and do not time
                if (result := trial.measure(postgres)) is not None:
                    results[trial].append(result)
                print(
                    f"round {number + 1}:", *trial, "failed" if result is None else result, file=sys.stderr, flush=True
                )
    return results


def format_row(row: Comparison, results: Mapping[Trial, list[Any]]) -> tuple[str, bool]:
    def median(figure: Figure) -> float:
        return float(statistics.median(each[figure.key] if figure.key else each for each in results[figure.trial]))

    def shown(value: float) -> str:
        value *= _SCALES.get(row.unit, 1)
        return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f} {row.unit}".strip().replace(" /", "/")

    if not all(results.get(figure.trial) for figure in (row.ours, row.peer) if figure):
        return f"| {row.work} | {STORES[row.ours.trial.store]} | | | | **not measured** |", False
    ours = median(row.ours)
    judged = ours / median(row.peer) if row.peer else ours
    is_met = row.limit is None or (judged >= row.limit if row.unit == "/s" else judged <= row.limit)
    is_met |= ours < row.or_under
    peer = (f"{row.peer_name}: {shown(median(row.peer))}", f"{judged:.2f}") if row.peer else ("", "")
    target = ""
    if row.limit is not None:
        target = f"{'≥' if row.unit == '/s' else '≤'} {f'{row.limit:.2f}' if row.peer else shown(row.limit)}"
    if row.or_under:
        target += f" or < {shown(row.or_under)}"
    cells = (row.work, STORES[row.ours.trial.store], shown(ours), *peer, target + ("" if is_met else ", **missed**"))
    return f"| {' | '.join(cells)} |", is_met


def main() -> int:
    groups = list(dict.fromkeys(row.group for row in comparisons("postgresql")))
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=groups, default=groups)
    parser.add_argument("--stores", nargs="+", choices=list(STORES), default=list(STORES))
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    chosen = [row for store in given.stores for row in comparisons(store) if row.group in given.only]
    chosen.sort(key=lambda row: groups.index(row.group))
    results = measure(chosen, given.rounds)
    lines = [format_row(row, results) for row in chosen]
    print("| Work | Store | Duly | Compared with | Ratio | Target |", "|---|---|--:|---|--:|---|", sep="\n")
    print(*(text for text, _ in lines), sep="\n")
    return 0 if all(is_met for _, is_met in lines) else 1


if __name__ == "__main__":
    sys.exit(main())
