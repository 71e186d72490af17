"""The options of the `file` and `webhook` triggers."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator

from duly.errors import BadValue
from duly.model.actions.base import Text
from duly.model.secrets import MASK, REFERENCE, Secrets, SecretSource
from duly.model.validation.fields import SCALAR_AS_TEXT, Definition, Duration, PositiveDuration

DEFAULT_STABLE_FOR = timedelta(seconds=10)
DONE_FILE_PLACEHOLDER = re.compile(r"\{(item|stem)\}")


def _check_glob(pattern: str) -> str:
    if "\0" in pattern:
        raise BadValue("a path cannot hold a NUL character. Remove it")
    if "://" in pattern:
        raise BadValue("only a folder of the worker's machine can be watched. Mount the share, and give its path")
    if pattern.endswith("/") or pattern.rpartition("/")[2] in (".", ".."):
        raise BadValue(f"{pattern!r} names a folder. Add which files, as in '{pattern.rstrip('/')}/*.csv'")
    return pattern


def _check_done_file(name: str) -> str:
    if re.search(r"[{}\0*?]", DONE_FILE_PLACEHOLDER.sub("", name)) or name == "{item}":
        raise BadValue(
            f"{name!r} does not name a done file. Write '{{item}}.done', '{{stem}}.ok' or a name such as '_SUCCESS'"
        )
    return name


def _check_secret(secret: str) -> str:
    if secret == MASK:
        raise BadValue(
            f"{MASK} is a placeholder for a secret that was hidden from you. Write ${{env:NAME}} or ${{file:PATH}}"
        )
    return secret


class FileSpec(Definition):
    """Files that arrive in a folder. Each gets one run, with its path as the item."""

    glob: Annotated[Text, AfterValidator(_check_glob)]
    """Which files, such as `in/*.csv` or `/srv/drop/**/*.xml`. A relative pattern starts in the working folder."""
    stable_for: Duration | None = None
    """How long a file must stay unchanged to count as complete. By default 10s, unless there is a `done_file`."""
    done_file: Annotated[Text, AfterValidator(_check_done_file)] | None = None
    """Wait for this file instead: `{item}.done`, `{stem}.ok`, or a name in the file's folder such as `_SUCCESS`."""
    poll: PositiveDuration | None = None
    """How often to scan the folder. By default the worker's `poll`. A very large folder is scanned less often."""

    def describe(self) -> str:
        return f"When a file arrives at {self.glob}"


class WebhookSpec(Definition):
    """Requests to `POST /hooks/TASK`. Each gets one run, with the body in its cause."""

    secret: Annotated[Text, AfterValidator(_check_secret), SCALAR_AS_TEXT]
    """The shared secret, as `${env:NAME}` or `${file:PATH}`. The node with the web role resolves it."""

    def describe(self) -> str:
        return "When its webhook is called"

    def resolve(self, folder: str | None, source: SecretSource) -> str:
        """Return the secret's value on this machine, or raise BadValue."""
        if not (value := Secrets(source).resolve(self.secret, folder).strip()):
            raise BadValue(f"{self.secret} is empty. Give it a value")
        return value

    @property
    def is_literal(self) -> bool:
        """Whether the secret itself is in the definition, and not a reference to it."""
        return _is_literal(self.secret)


def _is_literal(secret: str) -> bool:
    return not ((found := REFERENCE.fullmatch(secret)) and found[1])


def hide_webhook_secret(task: Mapping[str, Any]) -> dict[str, Any]:
    """Return a task's data with its webhook's secret masked, unless that is only a reference."""
    match task:
        case {"schedule": {"webhook": {"secret": str(secret)} as webhook} as schedule} if _is_literal(secret):
            return {**task, "schedule": {**schedule, "webhook": {**webhook, "secret": MASK}}}
    return dict(task)
