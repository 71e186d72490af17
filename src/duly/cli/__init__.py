"""The command line: parse, call the service, show.

Each command imports its part of the service when it is called, so that `--help` loads neither store nor web.
"""

from duly.cli.root import app

__all__ = ["app", "main"]


def main() -> None:
    app(prog_name="duly")
