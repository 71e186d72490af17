"""A helper that calls one of Duly's functions after another, each with the rights of some account.

Only its effective ids change. Its real ones stay root's, so that the account can neither signal nor trace it.
"""

import codecs
import json
import os
import sys
from importlib import import_module
from typing import Any


def main() -> None:
    codecs.lookup("utf-8-sig")  # the account may be unable to read Python's own files
    for line in sys.stdin.buffer:
        sys.stdout.write(json.dumps(_serve(*json.loads(line))) + "\n")
        sys.stdout.flush()


def _serve(account: dict[str, Any], module: str, name: str, arguments: list[Any]) -> tuple[str, Any]:
    function = getattr(import_module(module), name)
    os.setgroups(account["extra_groups"])
    os.setegid(account["group"])
    os.seteuid(account["user"])
    try:
        return "value", function(*arguments)
    except OSError as error:
        return "os", (error.errno, error.strerror, error.filename and os.fsdecode(error.filename))
    except ValueError as error:
        return "bad", str(error)
    finally:
        os.seteuid(0)
