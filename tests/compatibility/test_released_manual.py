"""What the manual of release 0.1.0 told its readers to write still works."""

import shutil
from collections import Counter
from contextlib import closing

import pytest

from tests.support.command_line import Duly
from tests.support.world import World
from tests.system.docs import samples
from tests.system.docs.command_lines import faults_in_page
from tests.system.docs.manual import Page

pytestmark = pytest.mark.slow

WALKS = {
    "README.md": samples.check_readme,
    "docs/getting-started.md": samples.check_getting_started,
    "docs/data-jobs.md": samples.check_data_jobs,
    "docs/tasks.md": samples.check_function_as_task,
}


@pytest.fixture
def pages(released_files):
    return [Page(path) for path in [released_files / "README.md", *sorted(released_files.glob("docs/**/*.md"))]]


def test_its_task_files_and_settings_are_valid(pages, sqlite_template, tmp_path_factory):
    checked = Counter()
    for block in (block for page in pages for block in page.blocks("yaml", "toml", "csv")):
        if not block.text.startswith(samples.OTHER_PROGRAMS):
            folder = tmp_path_factory.mktemp("sample")
            with closing(World(f"sqlite:///{shutil.copy(sqlite_template, folder)}")) as world:
                (samples.check_table if block.language == "csv" else samples.check_definitions)(block, world, folder)
            checked[block.language] += 1
    assert checked == {"yaml": 29, "toml": 1, "csv": 1}


def test_its_python_runs(pages, tmp_path_factory, monkeypatch):
    blocks = [block for page in pages for block in page.blocks("python")]
    assert len(blocks) == 9
    for block in blocks:
        folder = tmp_path_factory.mktemp("sample")
        monkeypatch.setenv("DULY_DATABASE_URL", f"sqlite:///{folder}/default.db")
        samples.check_python(block, folder)


def test_its_commands_and_flags_exist(pages):
    assert [fault for page in pages for fault in faults_in_page(page)] == []


@pytest.mark.parametrize("name", WALKS)
def test_a_walk_goes_as_its_page_said(name, released_files, sqlite_store_url, tmp_path, monkeypatch):
    monkeypatch.setenv("DULY_DATABASE_URL", sqlite_store_url)
    samples.walk(WALKS[name], Page(released_files / name), Duly(tmp_path), monkeypatch)
