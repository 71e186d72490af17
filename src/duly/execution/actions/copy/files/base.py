"""What the readers and the writers of all formats share."""

import gzip
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from duly.execution.actions.copy.source import RowSource
from duly.execution.actions.copy.values.types import Batch, Column
from duly.execution.actions.errors import ActionFailed
from duly.execution.context import Context
from duly.model.actions.copy import CopySpec

Keep = Callable[[Any], bool]
MAX_ROW = 64 * 1024 * 1024
"""The most characters in a row of a file that is read."""


class File(NamedTuple):
    """A local file, and the name that users know it by."""

    local: Path
    shown: str

    @contextmanager
    def text(self, encoding: str, advice: str) -> Iterator[TextIO]:
        opener: Any = gzip.open if self.shown.lower().endswith(".gz") else open
        is_utf8 = encoding.lower().replace("_", "-") in ("utf-8", "utf8")
        try:
            with opener(self.local, "rt", encoding="utf-8-sig" if is_utf8 else encoding, newline="") as lines:
                yield lines
        except UnicodeError:
            raise ActionFailed(f"{self.shown} is not {encoding.upper()} text. {advice}", "files") from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ActionFailed(f"{self.shown} is not a complete gzip file: {error}", "files") from None


class Reader(ABC):
    """One file that is read."""

    file: File
    columns: list[Column]
    empty_rows = 0
    """How many rows without any value the last pass skipped."""

    @abstractmethod
    def batches(self, names: Sequence[str]) -> Iterator[Batch]: ...


class Writer(ABC):
    """One file that is written. It may take over rows of the file that it replaces."""

    columns: list[Column]
    """The source's columns that it takes, in order."""
    takes_blocks = False
    """Whether it also takes PostgreSQL's rows unparsed."""

    def __init__(self, temp: Path, old: File | None, source: RowSource, spec: CopySpec, ctx: Context) -> None:
        self.temp, self.old, self.source, self.spec, self.ctx = temp, old, source, spec, ctx
        self.columns = source.columns

    @abstractmethod
    def carry_over(self, old: File, keep: Keep) -> int:
        """Write the old rows whose value of the time column or cursor is to be kept, and count them."""

    @abstractmethod
    def write(self, batches: Iterator[Batch]) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def match_columns(self, old: File, names: list[str], spelled: Callable[[str], str] = str) -> None:
        """Take the columns in the old file's order, and deal with those that it lacks."""
        by_name = {spelled(column.name): column for column in self.source.columns}
        gained = [column for name, column in by_name.items() if name not in names]
        lacks_ordering = self.source.ordering in gained
        if not by_name.keys() >= set(names) or lacks_ordering or (gained and self.spec.new_columns == "fail"):
            found = f"{old.shown} has the columns {names}, and the source has {list(by_name)}"
            other = ", or give 'new_columns'" if by_name.keys() >= set(names) and not lacks_ordering else ""
            raise ActionFailed(f"{found}. Move the file, or write to another{other}", "files")
        self.columns = [by_name[name] for name in names] + (gained if self.spec.new_columns == "add" else [])

    @property
    def ordering_index(self) -> int:
        return self.columns.index(self.source.ordering) if self.source.ordering else 0
