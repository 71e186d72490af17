import pytest

from tests.compatibility import first_release


@pytest.fixture(scope="session")
def released_files(tmp_path_factory):
    return first_release.extract(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="session")
def old_duly(released_files, tmp_path_factory):
    installation = first_release.Installation(released_files, tmp_path_factory.mktemp("release-venv"))
    assert "0.1.0" in installation("--version").stdout
    return installation
