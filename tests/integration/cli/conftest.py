import time

import pytest

from tests.support.command_line import Duly


@pytest.fixture
def duly(private_settings, sqlite_store_url, tmp_path, monkeypatch):
    """The command line on an empty store, on a machine in Tokyo, which has no clock changes."""
    with monkeypatch.context() as patch:
        patch.setenv("DULY_DATABASE_URL", sqlite_store_url)
        patch.setenv("TZ", "Asia/Tokyo")
        patch.chdir(tmp_path)
        _read_zone_again()
        yield Duly(tmp_path)
    _read_zone_again()


def _read_zone_again():
    import tzlocal

    time.tzset()
    tzlocal.reload_localzone()
