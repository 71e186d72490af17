"""Release 0.1.0, taken from this repository's history."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.processes import ROOT, NodeProcess

COMMIT = "b8caea50e4ef3b3a5eee394b88959ad7e19e29f0"


def extract(folder):
    """Write its files into `folder`. Without the history the test skips, also in CI, whose checkout may be shallow."""
    if not shutil.which("git") or _git("cat-file", "-e", COMMIT).returncode:
        pytest.skip(f"release 0.1.0 (commit {COMMIT[:7]}) is not in this checkout's history; try git fetch --unshallow")
    archive = _git("archive", COMMIT, "README.md", "LICENSE", "pyproject.toml", "docs", "src", check=True).stdout
    subprocess.run(["tar", "-xf", "-", "-C", folder], input=archive, check=True)
    return folder


def _git(*arguments, check=False):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, check=check)


class Installation:
    """Its wheel in a new virtual environment, which borrows the dependencies of the running one."""

    def __init__(self, source, folder):
        subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True)
        venv.create(folder, symlinks=True)
        self.python = folder / "bin" / "python"
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        (packages / "borrowed.pth").write_text("\n".join(path for path in sys.path if path.endswith("site-packages")))
        install = ["install", "--quiet", "--no-index", "--no-deps", "--ignore-installed", *source.glob("dist/*.whl")]
        subprocess.run([sys.executable, "-m", "pip", "--python", self.python, *install], check=True)

    def __call__(self, *words, status=0):
        """Run a command of its `duly`, and return the output."""
        done = subprocess.run([self.python, "-m", "duly", *map(str, words)], capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *words):
        return json.loads(self(*words, "--json").stdout)

    def node(self, url, folder, **settings):
        return NodeProcess(url, folder, "old", python=self.python, **settings)
