"""The options of the `files` action."""

from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from duly.errors import BadValue
from duly.model.actions.base import WINDOW_PLACEHOLDER, DataAction, Text
from duly.model.validation.fields import ANY_CASE, Duration

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz")


def _check_glob(pattern: str) -> str:
    if pattern.startswith(("/", "~/")) or ".." in pattern.split("/"):
        raise BadValue(f"the pattern {pattern!r} leads out of the folder. Put that part of the path in 'folder'")
    return pattern


class FilesSpec(DataAction):
    """Files in one folder to copy, move, archive or delete."""

    module = "duly.execution.actions.files.run"
    keeps_undo_data = True

    action: Annotated[Literal["copy", "move", "archive", "delete"], ANY_CASE]
    """What to do. `archive` packs the files and then removes them."""
    folder: Text
    """Where the files are. Files outside it and symbolic links are ignored."""
    glob: Annotated[Text, AfterValidator(_check_glob)] | None = None
    """Which files, such as `*.csv` or `**/*.log`. By default the item under `for_each`, else every file."""
    older_than: Duration | None = None
    """Only files whose last change is older than this."""
    to: Text | None = None
    """The folder to copy or move to, or the .zip or .tar.gz to make. Placeholders such as `{due_at:%F}` work."""
    overwrite: bool = False
    """Replace a file that has the same name and different contents, instead of failing."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.action == "delete") == bool(self.to):
            raise BadValue("'delete' takes no 'to'" if self.to else f"give 'to', the place to {self.action} to")
        if self.action == "archive" and self.to and not (self.to.lower().endswith(ARCHIVES) or "${" in self.to):
            raise BadValue(f"the archive {self.to!r} must end in one of {', '.join(ARCHIVES)}")
        return self

    def describe(self) -> str:
        files = PurePosixPath(self.folder, self.glob or "")
        return f"{self.action} {files}" + (f" → {self.to}" if self.to else "")

    @property
    def undoes_itself(self) -> bool:
        return True

    @property
    def needs_window(self) -> bool:
        return bool(WINDOW_PLACEHOLDER.search(f"{self.glob} {self.to}"))
