"""The command line of the OpenSSH client, and what its errors mean."""

import math
import re
from typing import Any, NamedTuple, cast

from duly.errors import BadValue
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.templating import fill
from duly.execution.context import Context
from duly.execution.project_access import refuse
from duly.execution.scope import Scope
from duly.model.actions.ssh import SshSpec, check_host, check_port, check_user

CLIENT_ERROR = 255
CONFIG_ERROR = re.compile(
    r"^command-line:? line \d+:|bad configuration option|^Bad owner or permissions", re.IGNORECASE
)
_ALIVE_CHECKS = 6
# Any login shell reads this alike, csh and fish too. By `exec` the shell leads the session's process group.
_REMOTE_COMMAND = "exec /bin/sh -s"
_HINTS = {
    "Host key verification failed": "Check the host's key, and put it in known_hosts of the worker's account",
    "Permission denied": "Give an 'identity_file', or add a key to the worker's ssh config or agent",
}


class Target(NamedTuple):
    """Where one run or item connects to."""

    host: str
    user: str | None
    port: str | None

    def __str__(self) -> str:
        return (f"{self.user}@" if self.user else "") + self.host + (f" port {self.port}" if self.port else "")


def target_of(spec: SshSpec, scope: Scope) -> Target:
    """Fill in the placeholders, and check what they gave."""
    # The parameters stay unresolved: their secrets must not get onto the command line.
    ctx = Context({**scope.info(), "params": dict(scope.params)}, cast(Any, None))
    try:
        target = Target(
            check_host(fill(spec.host, ctx).strip()),
            spec.user and check_user(fill(spec.user, ctx).strip()),
            check_port(fill(str(spec.port), ctx).strip()) if spec.port else None,
        )
    except ActionFailed as error:
        raise BadValue(str(error)) from None
    if limits := scope.access.limits:
        refuse(limits.refuses_host(target.host.rpartition("@")[2]))
    return target


def client_arguments(spec: SshSpec, target: Target) -> list[str]:
    """Return the client's command line. Of an option that is given twice, ssh takes the first."""
    silence = spec.max_silence.total_seconds()
    usual = {
        "BatchMode": "yes",
        "ConnectTimeout": math.ceil(silence),
        "ServerAliveInterval": math.ceil(silence / _ALIVE_CHECKS),
        "ServerAliveCountMax": math.ceil(silence / math.ceil(silence / _ALIVE_CHECKS)),
        "ControlMaster": "no",  # others' sessions would end with this job
    }
    words = ["ssh", "-T"]
    for flag, value in (("-l", target.user), ("-p", target.port), ("-i", spec.identity_file)):
        words += [flag, value] if value else []
    for name, setting in (("RemoteCommand", "none"), *spec.options.items(), *usual.items()):
        words += ["-o", f"{name}={setting}"]
    return [*words, "--", target.host, _REMOTE_COMMAND]


def with_hint(error: str) -> str:
    hint = next((hint for words, hint in _HINTS.items() if words in error), None)
    return f"{error.rstrip('.')}. {hint}" if hint else error
