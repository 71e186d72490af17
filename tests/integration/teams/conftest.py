import sys

import pytest

from duly.execution.process.file_helper import end_idle_helpers
from tests.support.teams import make_team, public_folder, python_for_all


@pytest.fixture(scope="package")
def _python():
    with public_folder() as folder:
        yield python_for_all(folder)
        end_idle_helpers()


@pytest.fixture
def public_python(_python, monkeypatch):
    if not _python:
        pytest.skip("other accounts can run no Python with our packages")
    monkeypatch.setattr(sys, "executable", _python)


@pytest.fixture
def public():
    with public_folder() as folder:
        yield folder


@pytest.fixture
def web(public, monkeypatch):
    return make_team(public, "web", monkeypatch)


@pytest.fixture
def finance(public, monkeypatch):
    return make_team(public, "finance", monkeypatch)
