import argparse
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import get_args

from chaos.cluster import StoreKind
from chaos.run import Plan, run
from chaos.sabotage import GUARDS


def main() -> int:
    parser = argparse.ArgumentParser("python -m chaos", description="Run real nodes under faults, and check them.")
    parser.add_argument("--seed", type=int, default=Plan.seed)
    parser.add_argument("--faults", type=int, default=Plan.faults, help="on each store (default: %(default)s)")
    parser.add_argument("--store", choices=get_args(StoreKind), action="append", help="default: each in turn")
    parser.add_argument("--ticks", type=int, default=Plan.ticks, help="plain tasks due each second")
    parser.add_argument("--without", choices=GUARDS, action="append", default=[], help="a guard to take out")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the nodes are ended too
    if min(given.faults, given.ticks) < 1:
        parser.error("--faults and --ticks must be 1 or more")
    plan = Plan(given.seed, given.faults, ticks=given.ticks, without=tuple(given.without))
    status = 0
    for kind in given.store or get_args(StoreKind):
        folder = Path(tempfile.mkdtemp(prefix="duly-chaos-"))
        print(f"Running on {kind} in {folder}.", flush=True)
        report = run(kind, plan, folder)
        print(report, flush=True)
        if report.violations or report.tracebacks:
            print(f"The witness and the nodes' logs stay in {folder}.")
            status = 1
        else:
            shutil.rmtree(folder)
    return status


if __name__ == "__main__":
    sys.exit(main())
