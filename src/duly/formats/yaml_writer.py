"""Writes YAML that parsers of version 1.1 and of 1.2 read alike."""

import re
from typing import Any

import yaml

# PyYAML quotes what 1.1 would misread. These are the numbers of 1.2, times of day, and the flags that PyYAML forgets.
_MISREAD = re.compile(r"[-+]?(?:[0-9._:]+(?:[eE][-+]?[0-9]+)?|0[ox][0-9a-fA-F_]+)|[yYnN]")
# A block that ends in an empty line would end the whole document, and the other breaks would be read back as "\n".
_ODD_BREAK = re.compile(r"[\r\x85\u2028\u2029]|(?:\A|\n)\n\Z")
_MAX_FLOW_WIDTH = 80


class _Dumper(yaml.CSafeDumper):
    """A dumper that writes no anchors or aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    style = None
    if _ODD_BREAK.search(text) or (_MISREAD.fullmatch(text) and text.strip(".")):
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _list(dumper: _Dumper, items: Any) -> yaml.Node:
    is_flat = not any(isinstance(item, dict | list | tuple) or "\n" in str(item) for item in items)
    in_one_line = is_flat and sum(len(str(item)) + 2 for item in items) <= _MAX_FLOW_WIDTH
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=in_one_line)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)
_Dumper.add_representer(tuple, _list)


def dump(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
