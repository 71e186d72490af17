from contextlib import ExitStack, closing

import pytest

from tests.support.proxy import Proxy
from tests.system.faults.site import Site


@pytest.fixture
def site_at(tmp_path):
    with ExitStack() as stack:
        yield lambda url, **settings: stack.enter_context(closing(Site(url, tmp_path, **settings)))


@pytest.fixture
def site(store_url, site_at):
    return site_at(store_url)


@pytest.fixture
def proxy(postgres):
    with Proxy(postgres.port) as made:
        yield made
