"""Turns a crontab's MAILTO and MAILFROM into the URL of a mail channel."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

from duly.errors import BadValue
from duly.timing.text import shown

DEFAULT_SENDER = "duly@localhost"
_ADDRESS = re.compile(r"[\w.+=%-]+(?:@[\w.-]+)?")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_MAX_LENGTH = 10_000


class Mail(NamedTuple):
    """The recipients and the sender of a job's mail."""

    recipients: tuple[str, ...]
    sender: str

    @property
    def url(self) -> str:
        # Apprise drops an address with no dot in its domain from a list that has others, but not from the path.
        remote = [address for address in self.recipients if "." in address.partition("@")[2]] or self.recipients
        path = "".join(f"/{quote(address)}" for address in sorted(set(self.recipients) - set(remote)))
        return f"mailto://localhost{path}?to={quote(','.join(remote), safe='@,')}&from={quote(self.sender, safe='@')}"


def addresses(text: str, variables: Mapping[str, str]) -> tuple[str, ...]:
    """Parse a list of addresses or user names. Variables in it are expanded, as cronie does."""

    def expand(found: re.Match[str]) -> str:
        if (name := found[1] or found[2]) not in variables:
            raise BadValue(f"{shown(found[0])} is not set above this line. Write the address out")
        return _within_limit(variables[name])

    found = _within_limit(_VARIABLE.sub(expand, _within_limit(text))).replace(",", " ").split()
    for address in found:
        if not _ADDRESS.fullmatch(address):
            raise BadValue(
                f"{shown(address)} is not a mail address. Write addresses or user names, separated by commas"
            )
    return tuple(address if "@" in address else f"{address}@localhost" for address in found)


def _within_limit(text: str) -> str:
    if len(text) > _MAX_LENGTH:
        raise BadValue(f"the addresses are longer than the limit of {_MAX_LENGTH:,} characters. Use a mailing list")
    return text
