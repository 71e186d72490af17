import pytest

from tools.import_cycles import cycles


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("", []),
        ("from sample import a", [["a", "b", "c", "a"]]),
        ("def later():\n    from sample import a", [["a", "b", "c", "a"]]),
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from sample import a", [["a", "b", "c", "a"]]),
    ],
)
def test_a_cycle_is_found_wherever_the_import_stands(tmp_path, monkeypatch, last, expected):
    (tmp_path / "sample").mkdir()
    for name, text in {"__init__": "", "a": "from sample import b", "b": "from sample import c", "c": last}.items():
        (tmp_path / "sample" / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    assert [[module.removeprefix("sample.") for module in cycle] for cycle in cycles("sample")] == expected
