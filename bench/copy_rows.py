"""Time `copy` against psql and dlt, on the same servers and in interleaved rounds.

    python -m bench.copy_rows [--rows 1000000] [--rounds 5] [--only CASE ...] [--dlt-python PATH]

After each copy the target is compared with the source by checksum. Exits 1 if Duly's differs, or a target is missed.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from pyarrow import csv, parquet

from bench.trial import ROOT
from tests.support.mariadb import MariaDB
from tests.support.postgres import Postgres

Sample = dict[str, float]
START = datetime(2027, 1, 1, tzinfo=UTC)
TABLE = "CREATE TABLE readings (id bigint, ts timestamptz, tag text, value float8); CREATE INDEX ON readings (ts)"
DIGEST = "SELECT count(*), sum(hashtext((id, ts::timestamptz, tag, value)::text)) FROM {}"
MAX_MEGABYTES, MAX_GROWTH = 300, 1.25


class Rig:
    """The same rows in PostgreSQL, MariaDB and a CSV file, and each way to copy them."""

    def __init__(self, stack: ExitStack, postgres: Postgres, mariadb: MariaDB, rows: int, dlt_python: str) -> None:
        self.folder, self.dlt_python = Path(stack.enter_context(tempfile.TemporaryDirectory())), dlt_python
        self.psql = [shutil.which("psql") or postgres.programs / "psql", "--no-psqlrc", "--quiet"]
        self.source, self.target = (postgres.url(postgres.create_database()) for _ in range(2))
        self.csv, self.out = self.folder / "readings.csv", self.folder / "out"
        self.window = [START.isoformat(), (START + timedelta(seconds=rows)).isoformat()]
        connect = partial(psycopg.connect, autocommit=True, options="-c TimeZone=UTC")
        self.db, source = stack.enter_context(connect(self.target)), stack.enter_context(connect(self.source))
        source.execute(TABLE)
        source.execute(
            "INSERT INTO readings SELECT n, %s + n * interval '1s', 'sensor-' || n %% 500, sin(n) * 100"
            " FROM generate_series(0, %s) n",
            [START, rows - 1],
        )
        source.execute("VACUUM ANALYZE readings")
        self.digest = source.execute(DIGEST.format("readings")).fetchone()
        subprocess.run([*self.psql, self.source, "-c", f"\\copy readings TO '{self.csv}' CSV HEADER"], check=True)
        name = mariadb.create_database()
        self.mariadb = mariadb.url(name)
        with mariadb.connect(name) as connection, connection.cursor() as cursor:
            cursor.execute("CREATE TABLE readings (id bigint, ts timestamp(6), tag varchar(40), value double)")
            found = source.execute("SELECT * FROM readings")
            while batch := found.fetchmany(20_000):
                cursor.executemany("INSERT INTO readings VALUES (%s, %s, %s, %s)", batch)

    def measure(self, copy: Callable[["Rig"], Sample], has_table: bool) -> Sample:
        self.db.execute("DROP TABLE IF EXISTS readings; DROP SCHEMA IF EXISTS by_dlt CASCADE")
        shutil.rmtree(self.out, ignore_errors=True)
        if has_table:
            self.db.execute(TABLE)
        self.db.execute("CHECKPOINT")
        sample = copy(self)
        if files := list(self.out.rglob("*.parquet")):
            self._load(files)
        table = self.db.execute("SELECT coalesce(to_regclass('by_dlt.readings'), to_regclass('readings'))::text")
        digest = self.db.execute(DIGEST.format(next(table)[0])).fetchone()
        if not (digest and self.digest) or digest[0] != self.digest[0]:
            sys.exit("The target lacks rows of the source")
        return sample | {"differs": digest != self.digest}

    def _load(self, files: list[Path]) -> None:
        self.db.execute(TABLE)
        csv.write_csv(parquet.read_table(files, columns=["id", "ts", "tag", "value"]), self.out / "back.csv")
        subprocess.run(
            [*self.psql, self.target, "-c", f"\\copy readings FROM '{self.out}/back.csv' CSV HEADER"], check=True
        )

    def trial(self, tool: str, **arguments: Any) -> Sample:
        python = self.dlt_python if tool == "dlt" else sys.executable
        output = subprocess.check_output([python, "-m", "bench.copy_trial", tool, json.dumps(arguments)], cwd=ROOT)
        return dict(json.loads(output.splitlines()[-1]))

    def duly(self, options: dict[str, Any]) -> Sample:
        return self.trial("duly", options=options, window=self.window if "time_column" in options else None)

    def pipe(self) -> Sample:
        query = "COPY (SELECT * FROM readings WHERE ts >= '{}' AND ts < '{}') TO STDOUT".format(*self.window)
        began = time.perf_counter()
        with subprocess.Popen([*self.psql, self.source, "-c", query], stdout=subprocess.PIPE) as reader:
            subprocess.run([*self.psql, self.target, "-c", "COPY readings FROM STDIN"], stdin=reader.stdout, check=True)
        return {"seconds": time.perf_counter() - began}

    def psql_copy(self) -> Sample:
        began = time.perf_counter()
        subprocess.run([*self.psql, self.target, "-c", f"\\copy readings FROM '{self.csv}' CSV HEADER"], check=True)
        return {"seconds": time.perf_counter() - began}

    def dlt_to_postgres(self, backend: str, file_format: str) -> Sample:
        target = self.target.replace("@", ":unused@")  # dlt insists on a password
        return self.trial("dlt", source=self.mariadb, target=target, backend=backend, file_format=file_format)

    def dlt_to_parquet(self, backend: str) -> Sample:
        return self.trial("dlt", source=self.source, target=str(self.out), backend=backend, file_format="parquet")


class Case(NamedTuple):
    """Duly's options, the peers of which the fastest counts, and the highest ratio that meets the target."""

    options: Callable[[Rig], dict[str, Any]]
    peers: dict[str, Callable[[Rig], Sample]]
    limit: float
    has_table: bool = False


CASES = {
    "postgres-postgres": Case(
        lambda rig: {"from": rig.source, "to": rig.target, "source": "readings", "time_column": "ts"},
        {"psql | psql": Rig.pipe},
        1.2,
        has_table=True,
    ),
    "csv-postgres": Case(
        lambda rig: {"from_file": str(rig.csv), "to": rig.target, "target": "readings"},
        {"psql \\copy": Rig.psql_copy},
        2,
        has_table=True,
    ),
    "mariadb-postgres": Case(
        lambda rig: {"from": rig.mariadb, "to": rig.target, "source": "readings"},
        {
            f"dlt, {backend}, {kind}": partial(Rig.dlt_to_postgres, backend=backend, file_format=kind)
            for backend, kind in (("connectorx", "csv"), ("connectorx", "parquet"), ("pyarrow", "csv"))
        },
        1,
    ),
    "postgres-parquet": Case(
        lambda rig: {"from": rig.source, "source": "readings", "file": str(rig.out / "readings.parquet")},
        {f"dlt, {backend}": partial(Rig.dlt_to_parquet, backend=backend) for backend in ("connectorx", "pyarrow")},
        1,
    ),
}


def compare(case: Case, full: Rig, tenth: Rig, rounds: int) -> bool:
    """Print one case's figures, and return whether it meets its targets."""

    def duly(rig: Rig) -> Sample:
        return rig.duly(case.options(rig))

    sides = {"Duly": duly, **case.peers}
    samples: dict[str, list[Sample]] = {name: [] for name in sides}
    for number in range(rounds):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            samples[name].append(full.measure(sides[name], case.has_table))
    medians = {}
    for name, taken in samples.items():
        seconds = [sample["seconds"] for sample in taken]
        medians[name] = statistics.median(seconds)
        note = ", and changed values" * any(sample["differs"] for sample in taken)
        print(f"  {name:<26}{medians[name]:.2f} s ({min(seconds):.2f} to {max(seconds):.2f}){note}")
    ratio = medians.pop("Duly") / min(medians.values())
    large = max(sample["megabytes"] for sample in samples["Duly"])
    small = tenth.measure(duly, case.has_table)["megabytes"]
    print(f"  ratio  {ratio:.2f} (target: at most {case.limit})")
    print(f"  memory {large:.0f} MB, and {small:.0f} MB at a tenth (target: under {MAX_MEGABYTES}, {MAX_GROWTH}×)")
    is_exact = not any(sample["differs"] for sample in samples["Duly"])
    return is_exact and ratio <= case.limit and large < min(MAX_MEGABYTES, MAX_GROWTH * small)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--dlt-python", default=sys.executable, help="a Python with bench/requirements-dlt.txt")
    given = parser.parse_args()
    with ExitStack() as stack:
        servers = stack.enter_context(Postgres(durable=True)), stack.enter_context(MariaDB())
        full, tenth = (Rig(stack, *servers, rows, given.dlt_python) for rows in (given.rows, given.rows // 10))
        print(f"{given.rows:,} rows, median of {given.rounds} interleaved rounds")
        met = []
        for name in given.only:
            print(name, flush=True)
            met.append(compare(CASES[name], full, tenth, given.rounds))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
