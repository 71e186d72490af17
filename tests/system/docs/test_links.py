from urllib.parse import unquote, urlsplit

import pytest

from tests.system.docs.manual import ALL_PAGES, MANUAL, Page


def targets(page):
    """Links to other sites are not followed."""
    for link in page.links():
        if not (parts := urlsplit(link)).scheme:
            path = page.path.parent / unquote(parts.path) if parts.path else page.path
            yield link, path.resolve(), parts.fragment


def broken_links(page):
    return [
        link
        for link, path, fragment in targets(page)
        if not path.exists() or (fragment and fragment not in Page(path).anchors())
    ]


@pytest.mark.parametrize("page", ALL_PAGES, ids=str)
def test_links_lead_to_files_and_headings_that_exist(page):
    assert broken_links(page) == []


def test_a_broken_link_is_noticed(tmp_path):
    path = tmp_path / "page.md"
    path.write_text("# A `b`, c\n\n| x |\n|---|\n| [1](#a-b-c) [2](#a) [3](page.md#b) ![4](gone.png) [5](page.md) |\n")
    assert broken_links(Page(path)) == ["#a", "page.md#b", "gone.png"]


def pages_within_two_clicks(start):
    def linked(page):
        return {path for _, path, _ in targets(page) if path.suffix == ".md" and path.exists()}

    first = linked(start)
    return first.union(*(linked(Page(path)) for path in first))


def test_each_page_is_within_two_clicks_of_the_readme():
    readme, *others = MANUAL
    assert {page.path.resolve() for page in others} - pages_within_two_clicks(readme) == set()


def test_a_third_click_is_not_counted(tmp_path):
    for here, there in ("ab", "bc", "cd", "dd"):
        (tmp_path / f"{here}.md").write_text(f"[next]({there}.md)")
    assert {path.stem for path in pages_within_two_clicks(Page(tmp_path / "a.md"))} == {"b", "c"}
