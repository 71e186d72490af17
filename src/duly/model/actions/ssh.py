"""The options of the `ssh` action."""

import re
from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from duly.errors import BadValue
from duly.model.actions.command import Command, one_line, without_nul
from duly.model.secrets import REFERENCE
from duly.model.validation.fields import SCALAR_AS_TEXT, Definition, PositiveDuration
from duly.timing.text import shown

# No leading '-', and nothing that a shell reads: a ProxyCommand in the user's config gets these as %h and %r.
_USER = re.compile(r"\w[\w.-]{0,254}(?:@\w[\w.-]{0,254})?", re.ASCII)
_HOST = re.compile(rf"(?:{_USER.pattern}@)?(?:\w[\w.-]{{0,254}}|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*)", re.ASCII)
_PLACEHOLDER = re.compile(r"(?<!\$)\{[^\W\d][\w.]*\}")
_NEEDED_OPTIONS = ("requesttty", "remotecommand", "sessiontype", "stdinnull", "forkafterauthentication")
_MIN_SILENCE = timedelta(seconds=2)


def has_placeholder(text: str) -> bool:
    return _PLACEHOLDER.search(text) is not None


def check_host(host: str) -> str:
    if not _HOST.fullmatch(host):
        raise BadValue(
            f"{shown(host)} is not a host. Give a name or an address, such as web1, with any port under 'port'"
        )
    return host


def check_user(user: str) -> str:
    if not _USER.fullmatch(user):
        raise BadValue(f"{shown(user)} is not a user name. It has letters and digits, and after the first also . _ - @")
    return user


def check_port(port: str) -> str:
    if not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16):
        raise BadValue(f"{shown(port)} is not a port. Give a number from 1 to 65535")
    return port


def _without_secret(text: str) -> str:
    if reference := next((found[0] for found in REFERENCE.finditer(text) if found[1]), None):
        raise BadValue(f"{reference} would appear on a command line, where other users can read it")
    return without_nul(text)


def _template(check: Any) -> AfterValidator:
    """Check a value now, or at each run if it has placeholders."""
    return AfterValidator(lambda text: text if _PLACEHOLDER.search(_without_secret(text)) else check(text.strip()))


def _port(value: Any) -> int | str:
    return value if isinstance(value, str) and _PLACEHOLDER.search(value) else int(check_port(str(value).strip()))


def _check_option(name: str) -> str:
    if not re.fullmatch("[A-Za-z][A-Za-z0-9]*", name):
        raise BadValue(f"{shown(name)} is not an ssh option. Write it as in ssh_config, such as ProxyJump")
    if name.lower() in _NEEDED_OPTIONS:
        raise BadValue(f"{name} cannot be set: Duly needs a plain session with its input. Remove it")
    return name


def _option_value(value: Any) -> Any:
    return ("yes" if value else "no") if isinstance(value, bool) else value


_Argument = Annotated[str, Field(min_length=1), AfterValidator(_without_secret), SCALAR_AS_TEXT]
_OptionValue = Annotated[_Argument, BeforeValidator(_option_value)]


class SshSpec(Definition):
    """A command to run on another machine, through the worker's OpenSSH client."""

    host: Annotated[str, _template(check_host), SCALAR_AS_TEXT]
    """A name, an address, or a `Host` of the ssh config. `{item}` and `{PARAMETER}` are filled in."""
    command: Command
    """A command for the remote shell, or a list of a program and its arguments."""
    user: Annotated[str, _template(check_user), SCALAR_AS_TEXT] | None = None
    """The remote account. It may contain placeholders."""
    port: Annotated[int | str, BeforeValidator(_port)] | None = None
    """The server's port, or a placeholder."""
    identity_file: _Argument | None = None
    """The path of a private key on the worker."""
    options: dict[Annotated[str, AfterValidator(_check_option)], _OptionValue] = Field(default_factory=dict)
    """Further settings, as in ssh_config, such as `{ProxyJump: gate}`."""
    max_silence: PositiveDuration = timedelta(seconds=30)
    """How long the connection may be unresponsive before both sides close it. The command need not print anything."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.max_silence < _MIN_SILENCE:
            raise BadValue("'max_silence' is too short: the minimum is 2s")
        if isinstance(self.command, tuple):
            try:
                _without_secret(" ".join(self.command))
            except BadValue as error:
                raise BadValue(f"in a list, {error}. Pass it in 'env' or 'stdin'") from None
        return self

    def describe(self) -> str:
        return f"ssh {f'{self.user}@' if self.user else ''}{self.host}: {one_line(self.command)}"
