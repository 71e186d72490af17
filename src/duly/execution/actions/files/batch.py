"""The files that one action works on, less those that turn out to be in use."""

from collections.abc import Sequence
from pathlib import Path

from duly.execution.actions.files.writers import Writers, version_of, wait_until_quiet


class Batch:
    """Remembers how each file was when it was chosen. One that changes or is open for writing is not taken again."""

    def __init__(self, folder: Path, names: Sequence[Path]) -> None:
        self.folder = folder
        self._writers = Writers()
        self._versions = {name: version for name in names if (version := version_of(folder / name))}
        self.left_out = {name: "is gone" for name in names if name not in self._versions}
        """Why, in words that follow the file's name."""
        wait_until_quiet(self._versions.values())
        self.check_all()

    @property
    def names(self) -> list[Path]:
        return list(self._versions)

    @property
    def size(self) -> int:
        return sum(version.size for version in self._versions.values())

    def check(self, name: Path) -> bool:
        """Return whether the file is still as it was, and no one is writing it."""
        if self._writers.has_open(self.folder / name):
            self.left_out[name] = "is open for writing"
        elif (version := version_of(self.folder / name)) != self._versions[name]:
            self.left_out[name] = "changed during the run" if version else "is gone"
        else:
            return True
        del self._versions[name]
        return False

    def check_all(self) -> bool:
        return not [name for name in self.names if not self.check(name)]
