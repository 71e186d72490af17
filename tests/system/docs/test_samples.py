"""The manual's samples work, and its walks go as it says."""

from pathlib import Path

import pytest

from tests.support.command_line import Duly
from tests.system.docs import samples
from tests.system.docs.manual import RECIPES, ROOT, Page, blocks

WALKS = {
    "README.md": samples.check_readme,
    "docs/getting-started.md": samples.check_getting_started,
    "docs/guides/data-jobs.md": samples.check_data_jobs,
    "docs/concepts/tasks.md": samples.check_function_as_task,
}


@pytest.mark.parametrize(
    "block", [block for block in blocks("yaml", "toml") if not block.text.startswith(samples.OTHER_PROGRAMS)], ids=str
)
def test_definitions_are_valid(block, sqlite_world, tmp_path):
    samples.check_definitions(block, sqlite_world, tmp_path)


@pytest.mark.parametrize("block", blocks("csv"), ids=str)
def test_a_table_is_imported(block, sqlite_world, tmp_path):
    samples.check_table(block, sqlite_world, tmp_path)


@pytest.mark.parametrize("block", blocks("python"), ids=str)
def test_a_python_sample_runs(block, tmp_path):
    samples.check_python(block, tmp_path)


@pytest.mark.parametrize("name", WALKS)
def test_a_walk_goes_as_the_page_says(name, sqlite_store_url, tmp_path, monkeypatch):
    monkeypatch.setenv("DULY_DATABASE_URL", sqlite_store_url)
    samples.walk(WALKS[name], Page(ROOT / name), Duly(tmp_path), monkeypatch)


@pytest.mark.parametrize("page", RECIPES, ids=str)
def test_each_recipe_has_a_test_that_follows_it(page):
    test = Path(__file__).with_name("recipes") / f"test_{page.path.stem.replace('-', '_')}.py"
    assert f'read("recipes/{page.path.name}"' in test.read_text()
