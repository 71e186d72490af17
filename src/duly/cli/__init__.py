"""The command line: parse, call the service, show.

Each command imports its part of the service when it is called, so that `--help` loads neither store nor web.
"""

import io
import sys

from duly.cli.gc_tuning import short_lived
from duly.cli.main import assemble

__all__ = ["app", "main"]

app = assemble()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a job's output may hold what the locale cannot write
        sys.stdout.reconfigure(errors="backslashreplace")
    with short_lived():
        assemble(only="".join(sys.argv[1:2]))(prog_name="duly")
