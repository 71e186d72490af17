"""Where files lie. Readers and writers work on local files, and a remote storage fetches and sends them."""

import glob
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from pathlib import Path, PurePosixPath
from types import ModuleType

from duly.execution.actions import atomic_write
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.templating import local_path
from duly.execution.context import Context
from duly.execution.globs import unseen_paths


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import a package of one of Duly's extras."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ActionFailed(f"{purpose} needs {module}: {error}. Install Duly's '{extra}' extra", "files") from None


class Storage:
    """This machine's files."""

    is_local = True

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def close(self) -> None:
        """Disconnect, if there is a connection."""

    def path(self, name: str) -> PurePosixPath:
        """Return the path of a name as a task writes it."""
        return PurePosixPath(local_path(name, self._ctx))

    def shown(self, path: PurePosixPath) -> str:
        return str(path)

    def exists(self, path: PurePosixPath) -> bool:
        return Path(path).is_file()

    def matching(self, pattern: str) -> list[PurePosixPath]:
        pattern = str(Path(pattern).expanduser())
        if unseen := unseen_paths(pattern, str(self._ctx.folder), may_be_missing=True):
            self._ctx.warn(f"files may be missing: {unseen}")
        found = glob.glob(pattern, root_dir=self._ctx.folder, recursive=True)  # noqa: PTH207
        return sorted(path for name in found if self.exists(path := self.path(name)))

    def fetch(self, path: PurePosixPath) -> Path:
        """Return a local file with that file's contents. It lasts until `close`."""
        return Path(path)

    def locked(self, folder: PurePosixPath) -> AbstractContextManager[None]:
        return atomic_write.locked(Path(folder))

    @contextmanager
    def replacing(self, path: PurePosixPath) -> Iterator[Path]:
        """Yield a local file to write. If the block succeeds, it replaces `path` all at once."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with atomic_write.replacing(Path(path)) as temp:
            temp.touch()
            if self.exists(path):
                shutil.copymode(path, temp)
            yield temp

    def remove(self, path: PurePosixPath) -> None:
        Path(path).unlink()
