"""The command line of `make chaos`."""

import argparse
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import get_args

from chaos.cluster import StoreKind
from chaos.run import Options, run
from chaos.sabotage import GUARDS


def main() -> int:
    parser = argparse.ArgumentParser("python -m chaos", description="Run real nodes under faults, and check them.")
    parser.add_argument("--seed", type=int, default=Options.seed)
    parser.add_argument("--faults", type=int, default=Options.faults, help="on each store (default: %(default)s)")
    parser.add_argument("--store", choices=get_args(StoreKind), action="append", help="default: each in turn")
    parser.add_argument("--ticks", type=int, default=Options.ticks, help="plain tasks due each second")
    parser.add_argument("--without", choices=GUARDS, action="append", default=[], help="a guard to disable")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the nodes are stopped too
    if min(given.faults, given.ticks) < 1:
        parser.error("--faults and --ticks must be 1 or more")
    options = Options(given.seed, given.faults, ticks=given.ticks, without=tuple(given.without))
    status = 0
    for kind in given.store or get_args(StoreKind):
        folder = Path(tempfile.mkdtemp(prefix="duly-chaos-"))
        print(f"Running on {kind} in {folder}.", flush=True)
        report = run(kind, options, folder)
        print(report, flush=True)
        if report.violations or report.tracebacks:
            print(f"The execution log and the nodes' logs stay in {folder}.")
            status = 1
        else:
            shutil.rmtree(folder)
    return status


if __name__ == "__main__":
    sys.exit(main())
