"""Reads and writes JSON Lines, with Python's own parser: pyarrow's would round numbers to floats."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from duly.execution.actions.copy.files.base import MAX_ROW, File, Keep, Reader, Writer
from duly.execution.actions.copy.source import RowSource
from duly.execution.actions.copy.values import nested
from duly.execution.actions.copy.values.convert import Converter, convert_batch
from duly.execution.actions.copy.values.types import Batch, Column, ValueType
from duly.execution.actions.errors import ActionFailed
from duly.execution.context import Context
from duly.model.actions.copy import CopySpec

_BATCH_CHARACTERS = 256 * 1024
_MAX_COLUMNS = 4096
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _records(file: File, *, checked: bool = True) -> Iterator[tuple[int, str, dict[str, Any]]]:
    """Yield the number, the text and the object of each line."""
    with file.text("utf-8", "Save it as UTF-8, which JSON requires") as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_ROW), ""), 1):
            if line.isspace():
                continue
            try:
                is_array = line.lstrip().startswith("[")
                record = None if is_array else nested.loads(line) if checked else nested.loads_leniently(line)
                if not isinstance(record, dict):
                    raise ValueError("each line must hold one object, with no array around them")
                if checked and _SURROGATE.search(line):
                    nested.dumps(record).encode()
            except (ValueError, ArithmeticError, RecursionError) as error:
                reason = getattr(error, "msg", None) or getattr(error, "reason", error)
                reason = f"it is over {MAX_ROW // 2**20} MB" if len(line) == MAX_ROW else reason
                message = f"{file.shown}:{number} is not a JSON object: {reason}. Fix or move the file"
                raise ActionFailed(message, "files") from None
            yield number, line, record


class JsonReader(Reader):
    def __init__(self, file: File) -> None:
        self.file = file
        names: dict[str, Any] = {}
        for _, _, record in _records(file):  # any line may bring a new key
            names |= record
            if len(names) > _MAX_COLUMNS:
                raise ActionFailed(f"{file.shown} has over {_MAX_COLUMNS} different keys, each a column", "files")
        self.columns = [Column(name, ValueType("any", "jsonl"), dynamic=True) for name in names]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        records: dict[int, dict[str, Any]] = {}

        def batch() -> Batch:
            return Batch([[each.get(name) for each in records.values()] for name in names], self.file.shown, [*records])

        size = 0
        for number, line, record in _records(self.file):
            records[number], size = record, size + len(line) + len(names)
            if size >= _BATCH_CHARACTERS:
                yield batch()
                records, size = {}, 0
        if records:
            yield batch()


class JsonWriter(Writer):
    def __init__(self, temp: Path, old: File | None, source: RowSource, spec: CopySpec, ctx: Context) -> None:
        super().__init__(temp, old, source, spec, ctx)
        if old and spec.new_columns == "ignore" and (first := next(_records(old, checked=False), None)):
            self.match_columns(old, list(first[2]))
        self._output = temp.open("w", newline="", encoding="utf-8")

    def close(self) -> None:
        self._output.close()

    def carry_over(self, old: File, keep: Keep) -> int:
        kept, name = 0, self.columns[self.ordering_index].name
        for _, line, record in _records(old, checked=False):
            if keep(record.get(name)):
                self._output.write(line.rstrip("\r\n") + "\n")
                kept += 1
        return kept

    def write(self, batches: Iterator[Batch]) -> None:
        # The cells of a CSV file first get their types.
        typed = [
            replace(each, type=self.source.new_type(each, "jsonl"), notation=None) if each.notation else each
            for each in self.columns
        ]
        pairs = zip(self.columns, typed, strict=True)
        typing = [
            Converter(src, dst, self.spec, self.ctx) if src.notation and dst.type.kind != "any" else None
            for src, dst in pairs
        ]
        spelling = [
            Converter(each, Column(each.name, ValueType("json", "jsonl")), self.spec, self.ctx) for each in typed
        ]
        keys = [f"{nested.quote(column.name)}: " for column in self.columns]
        nulls: dict[int, set[str | None]] = {at: set() for at, each in enumerate(typed) if each.type.kind == "json"}
        for batch in batches:
            columns = convert_batch(convert_batch(batch, typing), spelling).columns
            for place, seen in nulls.items():
                seen.update(each for each in (None, "null") if each in columns[place])
            members = ([key + (value or "null") for value in values] for key, values in zip(keys, columns, strict=True))
            self._output.write("".join(f"{{{', '.join(row)}}}\n" for row in zip(*members, strict=True)))
        for converter in spelling:
            converter.report()
        for name in (typed[place].name for place, seen in nulls.items() if len(seen) > 1):
            self.ctx.log.warning(
                f"Column {name!r} holds both NULL and JSON's null, and both are written as null. "
                "To distinguish them, cast it to text in 'query'"
            )
