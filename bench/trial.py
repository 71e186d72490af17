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
_SLACKS = (0, 3, 10, 30)


class Trial(NamedTuple):
    module: str
    workload: str
    store: str
    size: int

    def measure(self, postgres: "Postgres") -> Any:
        """Return the workload's figures, or None if it fails. One whose set-up was too slow gets more time."""
        for slack in _SLACKS:
            done = self._run(postgres, slack)
            if done.returncode != os.EX_TEMPFAIL:
                break
        return None if done.returncode else json.loads(done.stdout)

    def _run(self, postgres: "Postgres", slack: float) -> subprocess.CompletedProcess[bytes]:
        database = postgres.create_database() if self.store == "postgresql" else None
        try:
            with tempfile.TemporaryDirectory(prefix="duly-bench-") as folder:
                urls = {"sqlite": f"sqlite:///{folder}/bench.db", "memory": "memory"}
                url = postgres.url(database) if database else urls[self.store]
                (starts := Path(folder, "starts")).touch()
                variables = {
                    **os.environ,
                    stopwatch.VARIABLE: str(starts),
                    stopwatch.SLACK: str(slack),
                    "PYTHONPATH": str(ROOT),
                    "DULY_CONFIG": os.devnull,
                }
                command = [sys.executable, "-m", "bench.trial", self.module, self.workload, url, str(self.size)]
                return subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.PIPE, check=False)
        finally:
            if database:
                postgres.drop_database(database)


if __name__ == "__main__":
    module, workload, url, count = sys.argv[1:]
    try:
        print(json.dumps(getattr(import_module(f"bench.{module}"), workload)(url, int(count))), flush=True)
    except stopwatch.TooSlow as error:
        print(f"{module} {workload}: {error}", file=sys.stderr, flush=True)
        os._exit(os.EX_TEMPFAIL)
    os._exit(0)  # the peers' threads would go on
