"""Which keys of a definition resolve `${env:…}` and `${file:…}`. Any other keeps them as text."""

from duly.model.actions.plugins import installed_actions
from duly.model.actions.spec import DATA_ACTIONS
from duly.model.bundle import KeyPath

_OF_AN_ACTION = frozenset({"command", "env", "cwd", "stdin", "params", "interpreter"})
_NESTED = frozenset(
    {
        ("for_each", "glob"),
        ("for_each", "connection"),
        ("when", "file_exists"),
        ("when", "command"),
        ("plugin", "options"),
        ("ssh", "command"),
    }
)


def resolves_secrets(path: KeyPath) -> bool:
    """Return whether the value at this path of a task file has its references resolved where it is used."""
    section, *keys = path
    names = [key for key in (keys if section == "defaults" else keys[1:]) if isinstance(key, str)]
    if section in ("connections", "channels"):
        return True
    if section == "timetables":
        return names[:2] == ["entries", "params"]
    if section not in ("tasks", "defaults"):
        return False
    while names[:1] in (["steps"], ["undo"]):
        del names[0]
    if names in (["schedule", "file"], ["schedule", "file", "glob"], ["schedule", "webhook", "secret"]):
        return True
    if names == ["for_each"]:  # bare text is a glob, and a list holds items
        return path[-1] == "for_each"
    if names and names[0] in DATA_ACTIONS and names[0] != "plugin":
        return not names[1:] or names[1] not in DATA_ACTIONS[names[0]].sql_keys
    return bool(names) and (names[0] in _OF_AN_ACTION or tuple(names[:2]) in _NESTED or names[0] in installed_actions())
