"""The files that a `copy` writes.

After a rewind, windows fall differently and so do the files' names. A hidden index therefore holds the span of
each file, and `replace` takes the window's rows out of every file that it overlaps.
"""

import json
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from duly.actions.context import Context
from duly.actions.data import disk
from duly.actions.data.errors import ActionFailed
from duly.actions.data.row_files import CsvRows, JsonRows
from duly.actions.data.source import Rows, Source
from duly.actions.data.timestamps import Bounds
from duly.actions.data.values import OF_THE_RUN, PLACEHOLDER, fill_name, local_path
from duly.model.data_actions import CopySpec
from duly.timing.instants import to_micros


class FileTarget:
    def __init__(self, spec: CopySpec, source: Source, ctx: Context) -> None:
        template = spec.file or ""
        self.path = local_path(fill_name(template, ctx), ctx)
        self.source_names = [column.name for column in source.columns]
        self._time_place = self.source_names.index(source.time.name) if source.time else 0
        self._appends = spec.write == "append"
        # The name with NUL for what differs between runs: it stands for the whole series of files.
        steady = PLACEHOLDER.sub(lambda found: "\0" if found[1] in OF_THE_RUN else found[0], template)
        series = str(local_path(fill_name(steady, ctx), ctx))
        self._folder = Path(series.partition("\0")[0] + "_").parent
        name = Path(series).relative_to(self._folder)
        self._index = self._folder / f"{disk.OURS}windows-{disk.digest(str(name))}.json" if "\0" in series else None

    def _spans(self) -> dict[str, list[int]]:
        if not self._index or not self._index.exists():
            return {}
        return {
            name: span for name, span in json.loads(self._index.read_bytes()).items() if (self._folder / name).is_file()
        }

    def others_overlapping(self, bounds: Bounds | None) -> list[Path]:
        if not bounds or self._appends:
            return []
        start, end = to_micros(bounds.start), to_micros(bounds.end)
        paths = [self._folder / name for name, (first, last) in self._spans().items() if first < end and start < last]
        return [path for path in paths if path != self.path]

    def _record_span(self, bounds: Bounds) -> None:
        if self._index:
            spans, name = self._spans(), str(self.path.relative_to(self._folder))
            edges = [*spans.get(name, ()), to_micros(bounds.start), to_micros(bounds.end)]
            with disk.replacing(self._index) as draft:
                draft.write_text(json.dumps({**spans, name: [min(edges), max(edges)]}))

    def write(self, batches: Iterable[Rows], bounds: Bounds | None, ctx: Context) -> None:
        """No file changes until every draft is written."""
        with disk.explained(), disk.locked(self._folder):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            emptied = []
            with ExitStack() as drafts:
                for path in self.others_overlapping(bounds):
                    if not self._draft(path, drafts.enter_context(disk.replacing(path)), bounds, ()):
                        emptied.append(path)
                self._draft(self.path, drafts.enter_context(disk.replacing(self.path)), bounds, batches)
                if bounds:
                    self._record_span(bounds)
            for path in emptied:
                path.unlink()

    def _draft(self, path: Path, draft: Path, bounds: Bounds | None, batches: Iterable[Rows]) -> int:
        """Gives the number of rows that were kept from the old file."""

        def keep(time: object) -> bool:
            return self._appends or not (bounds and bounds.holds(time))

        kept = 0
        with draft.open("w", newline="", encoding="utf-8") as output:
            rows = (CsvRows if path.suffix.lower() == ".csv" else JsonRows)(output, self.source_names)
            if path.exists():
                shutil.copymode(path, draft)
                try:
                    kept = rows.carry_over(path, self._time_place, keep) if bounds or self._appends else 0
                except UnicodeError:
                    raise ActionFailed(
                        f"{path} is not UTF-8 text. Move it away, or write to another", "files"
                    ) from None
            for batch in batches:
                rows.write(batch)
        return kept
