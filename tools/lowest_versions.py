"""Writes pip constraints that hold each dependency at the lowest version that pyproject.toml allows."""

import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def pin(requirement: str) -> str:
    found = re.match(r"([\w.-]+).*?>=\s*([\w.]+)", requirement.partition(";")[0])
    if not found:
        sys.exit(f"pyproject.toml: {requirement} has no lower bound. Add one with >=.")
    return f"{found[1]}=={found[2]}"


def main() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [group for extra, group in project["optional-dependencies"].items() if extra != "dev"]
    pins = {pin(requirement) for group in (project["dependencies"], *extras) for requirement in group}
    Path(sys.argv[1]).write_text("\n".join([*sorted(pins), ""]))


if __name__ == "__main__":
    main()
