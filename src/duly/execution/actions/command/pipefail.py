"""Finds a shell with the option `pipefail`, and the commands that need it."""

import re
import shutil
import subprocess
from functools import cache

from duly.errors import BadValue
from duly.execution.actions.command.shell import quoting_contexts
from duly.timing.text import listed

PIPEFAIL_SHELLS = ("/bin/sh", "bash", "ksh", "zsh")
_CASE_PATTERN = re.compile(r"(?:\bin\s|;;)[^;()]*\)")
_PIPE = re.compile(r"(?<![|>])\|(?!\|)")


def shell_words(chosen: str | None, *, pipefail: bool) -> list[str]:
    """Return the program and options that run a command's text. `chosen` is the `SHELL` in the task's `env`."""
    if not pipefail:
        return [chosen or "/bin/sh", "-c"]
    # An imported crontab often names /bin/sh, which may be a dash that lacks the option.
    return [chosen if chosen and chosen != "/bin/sh" else _find_shell(), "-o", "pipefail", "-c"]


@cache
def _find_shell() -> str:
    for shell in filter(None, map(shutil.which, PIPEFAIL_SHELLS)):
        probe = subprocess.run([shell, "-o", "pipefail", "-c", ":"], env={}, capture_output=True, check=False)
        if probe.returncode == 0:
            return shell
    raise BadValue(
        f"the worker has no shell with pipefail: tried {listed(PIPEFAIL_SHELLS)}. "
        "Install one, or name it as SHELL in 'env'"
    )


def hides_failures(text: str) -> bool:
    """Return whether shell text has a pipeline, and does not set `pipefail` itself."""
    if "|" not in text or "pipefail" in text:
        return False
    code = "".join(
        mark if context in " )`" else "_" for mark, context in zip(text, quoting_contexts(text), strict=False)
    )
    return bool(_PIPE.search(_CASE_PATTERN.sub("", code) if "esac" in code else code))
