from contextlib import ExitStack, closing

import pytest

from tests.support.receivers import MailServer
from tests.system.docs.manual import ROOT, Page
from tests.system.docs.reader import Reader


@pytest.fixture
def mail():
    with closing(MailServer()) as server:
        yield server


@pytest.fixture
def read(tmp_path, mail):
    """Return a `Reader` for a page of docs/. `MAIL_URL` leads to the test's own mail server."""
    with ExitStack() as stack:

        def open_page(name, edits=None):
            reader = stack.enter_context(closing(Reader(Page(ROOT / "docs" / name), tmp_path, edits)))
            reader.env["MAIL_URL"] = mail.url
            return reader

        yield open_page
