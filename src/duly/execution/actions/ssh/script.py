"""Writes the shell script that runs one command on the far side."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from shlex import join, quote

from duly.errors import BadValue
from duly.execution.actions.command.pipefail import PIPEFAIL_SHELLS

_SHELL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@dataclass(frozen=True, slots=True)
class RemoteJob:
    """A command with all that it needs on the far side. Its secrets are resolved."""

    command: str | Sequence[str]
    variables: Mapping[str, str]
    cwd: str | None
    stdin: str
    pipefail: bool
    inputs: Mapping[str, str]
    """The text of each file that the command may read, by the variable that names it."""
    outputs: Mapping[str, int]
    """How many bytes to fetch of each file that the command may write, by the variable that names it."""
    kill_after: float
    max_silence: float


def remote_script(job: RemoteJob, token: str) -> bytes:
    """Return the script, whose reports start with `token`. It is one command, so that half of it does nothing."""
    for name in job.variables:
        if not _SHELL_NAME.fullmatch(name):
            raise BadValue(f"a shell cannot set the variable {name!r}. Name it with A to Z, digits and '_'")
    settings = {
        "token": token,
        "mark": os.urandom(12).hex(),
        "stdin": job.stdin,
        "shell": job.variables.get("SHELL") or "/bin/sh",
        "kill_after": str(math.ceil(job.kill_after)),
        "max_silence": str(math.ceil(job.max_silence)),
    }
    functions = {
        "prepare": _preparation(job),
        "write_files": [f'duly_put {quote(text)} >"$duly_files/{name}" || return' for name, text in job.inputs.items()],
        "send_files": [f"duly_send_file {name} {size}" for name, size in job.outputs.items()],
        "job": _start(job),
    }
    lines = ["{", _library(), *(f"duly_{name}={quote(value)}" for name, value in settings.items())]
    for name, body in functions.items():
        lines += [f"duly_{name}() {{", *(body or [":"]), "}"]
    return "\n".join([*lines, "duly_main", "}\n"]).encode(errors="surrogateescape")


def _preparation(job: RemoteJob) -> list[str]:
    lines = [f"cd {_folder(job.cwd)} || duly_refuse cwd"] if job.cwd else []
    if job.pipefail and isinstance(job.command, str):
        chosen = job.variables.get("SHELL")
        lines.append(f"duly_find_pipefail {join([chosen] if chosen else PIPEFAIL_SHELLS)}")
    return lines


def _folder(cwd: str) -> str:
    if home := re.match(r"~[\w.-]*(/|$)", cwd, re.ASCII):
        return home[0].removesuffix("/") + "/" + quote(cwd[home.end() :])
    return quote(cwd if cwd.startswith("/") else f"./{cwd}")


def _start(job: RemoteJob) -> list[str]:
    if isinstance(job.command, str):
        words = f'"$duly_shell" {"-o pipefail " if job.pipefail else ""}-c {quote(job.command)}'
    else:
        words = join(job.command)
    files = " ".join(f'{name}="$duly_files/{name}"' for name in (*job.inputs, *job.outputs))
    return [
        f"set -- {words}",
        f'[ -z "$duly_files" ] || export {files}',
        'export DULY_JOB_MARK="$duly_mark"',
        *(f"export {name}={quote(value)}" for name, value in job.variables.items()),
        'exec "$@"',
    ]


@cache
def _library() -> str:
    return Path(__file__).with_name("remote.sh").read_text("ascii")
