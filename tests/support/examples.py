import shutil
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def copy_of(name, folder):
    """Without what a try by hand has left in it, which its .gitignore names."""
    left = [line.rstrip("/") for line in (EXAMPLES / name / ".gitignore").read_text().split()]
    return shutil.copytree(EXAMPLES / name, folder / name, ignore=shutil.ignore_patterns("duly.db*", *left))
