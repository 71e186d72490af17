"""Takes one measurement, in a fresh process, folder and database."""

import json
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bench import stopwatch

if TYPE_CHECKING:
    from tests.support.postgres import Postgres

ROOT = Path(__file__).parent.parent


class Trial(NamedTuple):
    module: str
    workload: str
    store: str
    size: int

    def measure(self, postgres: "Postgres") -> Any:
        database = postgres.create_database() if self.store == "postgresql" else None
        try:
            with tempfile.TemporaryDirectory(prefix="duly-bench-") as folder:
                urls = {"sqlite": f"sqlite:///{folder}/bench.db", "memory": "memory"}
                url = postgres.url(database) if database else urls[self.store]
                (starts := Path(folder, "starts")).touch()
                variables = {
                    **os.environ,
                    stopwatch.VARIABLE: str(starts),
                    "PYTHONPATH": str(ROOT),
                    "DULY_CONFIG": os.devnull,
                }
                command = [sys.executable, "-m", "bench.trial", self.module, self.workload, url, str(self.size)]
                done = subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.PIPE, check=True)
        finally:
            if database:
                postgres.drop_database(database)
        return json.loads(done.stdout)


if __name__ == "__main__":
    module, workload, url, count = sys.argv[1:]
    print(json.dumps(getattr(import_module(f"bench.{module}"), workload)(url, int(count))), flush=True)
    os._exit(0)  # the peers' threads would go on
