import sys

import pytest

from duly.execution.child import dict_versions
from duly.execution.child.dict_versions import DictVersions


@pytest.mark.parametrize(
    "change", ["it['a'] = 2", "it['b'] = 1", "del it['a']", "it.clear()", "it.update(a=2)", "it.setdefault('b')"]
)
def test_any_change_is_noticed(change):
    it = {"a": 1}
    versions = DictVersions([{}, it, {}])
    assert versions.are_unchanged() == (sys.version_info < (3, 14))
    exec(change, {"it": it})
    assert not versions.are_unchanged()


def test_a_global_that_hot_code_assigns_is_noticed():
    namespace = {}
    exec("count = 0\ndef step():\n    global count\n    count += 1", namespace)
    versions = DictVersions([namespace])
    for _ in range(1000):  # until the interpreter has specialized the function
        versions.remember()
        namespace["step"]()
        assert not versions.are_unchanged()


def test_without_versions_nothing_counts_as_unchanged(monkeypatch):
    monkeypatch.setattr(dict_versions, "has_versions", lambda: False)
    assert not DictVersions([{}]).are_unchanged()
