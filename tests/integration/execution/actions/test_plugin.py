import subprocess
import sys
from importlib import import_module

import pytest

import duly
from duly.execution.actions.errors import ActionFailed
from duly.model.actions.plugins import PluginCall, installed_actions
from duly.model.actions.spec import DATA_ACTIONS, ActionSpec
from tests.support.rig import Rig


@pytest.fixture
def installed(tmp_path, request, monkeypatch):
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--quiet"]
    example = request.config.rootpath / "examples/action-plugin"
    subprocess.run([*install, "--disable-pip-version-check", "--target", tmp_path / "site", example], check=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    installed_actions.cache_clear()
    yield
    installed_actions.cache_clear()
    sys.modules.pop("duly_marker", None)


def test_an_installed_package_adds_an_action(installed, act, tmp_path):
    action = ActionSpec.model_validate({"marker": {"folder": "exports"}}).data_action
    assert (action.describe(), action.undoes_itself) == ("mark exports as ready", True)
    marker = tmp_path / "exports/_READY-1"
    assert act("plugin", action.to_data(), "preview") == [f"write {marker}"]
    assert not marker.exists()
    assert act("plugin", action.to_data(), atomic=True) == str(marker)
    act("plugin", action.to_data(), "commit", atomic=True)
    assert marker.read_text() == "2027-01-05T12:00:00+00:00\n"
    act("plugin", action.to_data(), "undo", atomic=True)
    assert not marker.exists()
    with pytest.raises(ActionFailed, match="folder: Field required"):
        act("plugin", {"name": "marker"})


def test_a_plugins_child_stays_with_its_task(tmp_path, monkeypatch, request):
    (info := tmp_path / "counting-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: counting\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[duly.actions]\ncounting = counting:Counting\n")
    (tmp_path / "counting.py").write_text(
        "import duly, itertools\n"
        "CALLS = itertools.count(1)\n"
        "class Counting(duly.Action):\n"
        "    def describe(self): return 'count'\n"
        "    def run(self, ctx): return next(CALLS)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    installed_actions.cache_clear()
    request.addfinalizer(installed_actions.cache_clear)
    with Rig(tmp_path, import_path=[str(tmp_path)]) as rig:
        assert [rig.run({"task": task}, counting={}).result for task in "aba"] == [1, 1, 2]


def test_an_action_whose_package_is_gone_can_be_listed_but_not_run(act):
    assert PluginCall(name="gone").describe() == "gone"
    with pytest.raises(ActionFailed, match="no installed package offers the action 'gone'"):
        act("plugin", {"name": "gone"})


@pytest.mark.parametrize(
    ("module", "name"),
    [("duly.actions.context", "Context"), ("duly.actions.context", "Window"), ("duly.model.plugins", "Action")],
)
def test_a_released_import_path_gives_the_public_class(module, name):
    assert getattr(import_module(module), name) is getattr(duly, name)


@pytest.mark.parametrize("key", sorted(DATA_ACTIONS.keys() - {"plugin"}))
def test_a_built_in_action_has_the_functions_that_its_options_promise(key):
    options = DATA_ACTIONS[key]
    found = {name for name in ("run", "preview", "undo", "commit") if hasattr(import_module(options.module), name)}
    assert found == {"run", "preview"} | ({"undo", "commit"} if options.keeps_undo_data else set())
