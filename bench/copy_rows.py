"""Copy rows from PostgreSQL to PostgreSQL, against `psql | psql` on the same server.

    python -m bench.copy_rows [--rows 1000000] [--rounds 5]

Both sides copy one window into the same empty, indexed table. Duly's side runs in a process of its own, timed
after its imports as in a warm child; its memory is that whole process's peak. Exits 1 if a target is missed.
"""

import argparse
import json
import resource
import shutil
import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from importlib import import_module
from typing import TYPE_CHECKING

import psycopg

from bench.trial import ROOT

if TYPE_CHECKING:
    from tests.support.postgres import Postgres

Sample = dict[str, float]
START = datetime(2027, 1, 1, tzinfo=UTC)
TABLE = "CREATE TABLE readings (id bigint, ts timestamptz, tag text, value float8); CREATE INDEX ON readings (ts)"
DIGEST = "SELECT count(*), sum(hashtext(r::text)) FROM readings r WHERE ts < %s"


def end_of(rows: int) -> datetime:
    return START + timedelta(seconds=rows)


def copy_here(source: str, target: str, rows: str) -> int:
    act = import_module("tests.support.actions").Runner(ROOT)
    import_module("duly.execution.actions.copy.run")
    options = {"from": source, "to": target, "source": "readings", "time_column": "ts"}
    began = time.perf_counter()
    act("copy", options, window=(START.isoformat(), end_of(int(rows)).isoformat()))
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"seconds": seconds, "megabytes": peak / 1e6}))
    return 0


def by_duly(_: "Postgres", source: str, target: str, rows: int) -> Sample:
    command = [sys.executable, "-m", "bench.copy_rows", "--child", source, target, str(rows)]
    return dict(json.loads(subprocess.check_output(command, cwd=ROOT)))


def by_pipe(server: "Postgres", source: str, target: str, rows: int) -> Sample:
    psql = [shutil.which("psql") or server.programs / "psql", "--no-psqlrc", "--quiet"]
    query = f"COPY (SELECT * FROM readings WHERE ts >= '{START}' AND ts < '{end_of(rows)}') TO STDOUT"
    began = time.perf_counter()
    with subprocess.Popen([*psql, source, "-c", query], stdout=subprocess.PIPE) as reader:
        subprocess.run([*psql, target, "-c", "COPY readings FROM STDIN"], stdin=reader.stdout, check=True)
    return {"seconds": time.perf_counter() - began}


def measure(rows: int, rounds: int) -> dict[str, list[Sample]]:
    with import_module("tests.support.postgres").Postgres(durable=True) as server:
        urls = [server.url(server.create_database()) for _ in range(2)]
        with psycopg.connect(urls[0], autocommit=True) as source, psycopg.connect(urls[1], autocommit=True) as target:
            source.execute(TABLE)
            target.execute(TABLE)
            source.execute(
                "INSERT INTO readings SELECT n, %s + n * interval '1s', 'sensor-' || n %% 500, sin(n) * 100"
                " FROM generate_series(0, %s) n",
                [START, rows - 1],
            )
            source.execute("VACUUM ANALYZE readings")
            sides = {"pipe": (by_pipe, rows), "duly": (by_duly, rows), "tenth": (by_duly, rows // 10)}
            samples: dict[str, list[Sample]] = {name: [] for name in sides}
            for number in range(rounds):
                for name in sorted(sides, reverse=number % 2 == 1):
                    copy, size = sides[name]
                    target.execute("TRUNCATE readings")
                    target.execute("CHECKPOINT")
                    samples[name].append(copy(server, *urls, size))
                    if len({end.execute(DIGEST, [end_of(size)]).fetchone() for end in (source, target)}) != 1:
                        sys.exit(f"{name}: the target differs from the source")
    return samples


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        return copy_here(*arguments.child)
    samples = measure(arguments.rows, arguments.rounds)
    times = {name: [sample["seconds"] for sample in samples[name]] for name in ("pipe", "duly")}
    full, tenth = (max(sample["megabytes"] for sample in samples[name]) for name in ("duly", "tenth"))
    ratio = statistics.median(times["duly"]) / statistics.median(times["pipe"])
    print(f"{arguments.rows:,} rows, median of {arguments.rounds} interleaved rounds")
    for name, seconds in times.items():
        print(f"{name:<8}{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})")
    print(f"ratio   {ratio:.2f} (target: at most 2)")
    print(f"memory  {full:.0f} MB, and {tenth:.0f} MB at a tenth of the size (target: under 200, within 10 %)")
    return int(ratio > 2 or full >= 200 or full > 1.1 * tenth)


if __name__ == "__main__":
    sys.exit(main())
