"""One input of a form, and the conversion between its text and its value in a definition."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from duly.errors import InvalidDefinition, Problem
from duly.formats.document import RawScalar, Unreadable, decode
from duly.formats.export import dump_yaml
from duly.formats.yaml_reader import parse_yaml
from duly.model.tasks.task import Task
from duly.model.validation.errors import model_in

Kind = Literal["text", "secret", "code", "number", "flag", "choice", "list", "chips", "yaml"]
_FREE_VALUES = ("params", "json", "args", "items", "inputs")


@dataclass(frozen=True, slots=True)
class Field:
    """One input, by the dotted path of its key. Its help and its choices come from the model, unless they are given."""

    path: str
    label: str
    kind: Kind = "text"
    example: str = ""
    wide: bool = False
    suggest: str = ""
    """The kind of name to offer."""
    model: type[BaseModel] | None = Task
    """None for a field that is only a part of a key's value, such as the host in a URL."""
    hint: str | None = None
    options: Mapping[str, str] | None = None
    """The values with their labels. The first is the default."""
    shown_if: str = ""
    """Such as `type=postgresql,mysql`."""

    @property
    def help(self) -> str:
        return self.hint if self.hint is not None else (self._info.description or "")

    @property
    def choices(self) -> Mapping[str, str]:
        if self.options is not None:
            return self.options
        return {each: each for each in ([] if self.default else [""]) + list(get_args(self._info.annotation))}

    @property
    def default(self) -> str:
        if self.options is not None:
            return next(iter(self.options))
        return self._info.default if self._info.default in get_args(self._info.annotation) else ""

    @property
    def _info(self) -> FieldInfo:
        model, info = self.model, FieldInfo()
        for key in self.path.split(".") if model else ():
            assert model is not None
            info = next(each for name, each in model.model_fields.items() if (each.alias or name) == key)
            model = model_in(info.annotation)
        return info

    def text(self, value: Any) -> str:
        """Return what the input shows for a value."""
        if value is None or value is False:
            return self.default if self.kind == "choice" else ""
        match self.kind, value:
            case "flag", _:
                return "true"
            case "choice", _:
                return next((each for each in self.choices if each.lower() == str(value).lower()), self.default)
            case "yaml", _:
                return dump_yaml(value).removesuffix("...\n").rstrip("\n")
            case "list" | "chips", list():
                return ", ".join(map(_name, value))
            case "code", list() if self.path.endswith("command"):
                return shlex.join(map(str, value))
            case "code", list():
                return ";\n".join(str(each).rstrip("; ") for each in value)
        return _name(value)

    def value(self, text: str, before: Any) -> Any:
        """Return the value for what was typed, or None to leave the key out."""
        if not text.strip() and self.kind != "chips":
            return None
        match self.kind:
            case "flag":
                return before or True
            case "choice":
                return None if text == self.default else text
            case "number" if text.strip().removeprefix("-").isdecimal() and len(text) < 20:
                return int(text)
            case "yaml":
                return parse(text, self.path)
            case "list" | "chips":
                known = {_name(each): each for each in (before if isinstance(before, list) else [before])}
                return [known.get(name) or name for name in map(str.strip, text.split(",")) if name]
        return text if self.kind in ("code", "secret") else text.strip()


def parse(yaml: str, path: str = "") -> Any:
    """Read YAML as plain values, or raise InvalidDefinition for the key at `path`."""
    try:
        document = parse_yaml(decode(yaml))
    except Unreadable as error:
        raise InvalidDefinition([Problem(str(error), path, line=error.line)]) from None
    if document.errors:
        raise InvalidDefinition(Problem(message, path, line=line) for _, line, message in document.errors)
    return _plain(document.data, free=path.endswith(_FREE_VALUES))


def _plain(value: Any, *, free: bool) -> Any:
    """Resolve raw scalars: `1.10` is a number where any value may stand, and text anywhere else."""
    if isinstance(value, RawScalar):
        return value.value if free else value.text
    if isinstance(value, dict):
        return {key: _plain(each, free=free or key in _FREE_VALUES) for key, each in value.items()}
    return [_plain(each, free=free) for each in value] if isinstance(value, list) else value


def _name(item: Any) -> str:
    return str(item.get("name") if isinstance(item, dict) else item)
