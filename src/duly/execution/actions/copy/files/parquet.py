"""Reads and writes Parquet with pyarrow."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
from pyarrow import compute, csv, parquet, types

from duly.execution.actions.copy.databases import copy_text
from duly.execution.actions.copy.files.base import File, Keep, Reader, Writer
from duly.execution.actions.copy.source import RowSource
from duly.execution.actions.copy.values import nested, spelling, times
from duly.execution.actions.copy.values.convert import Converter, convert_batch
from duly.execution.actions.copy.values.types import Batch, Column, ValueType, new_type_name
from duly.execution.actions.errors import ActionFailed
from duly.execution.context import Context
from duly.model.actions.copy import CopySpec

_GROUP_ROWS, _GROUP_BYTES = 100_000, 32 * 2**20
_BATCH_ROWS, _BATCH_BYTES = 4000, 4 * 2**20
_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def arrow_type(name: str) -> Any:
    """Return the type of a name in the table of types."""
    if found := re.fullmatch(r"decimal\((\d+),(\d+)\)", name):
        return (pa.decimal128 if int(found[1]) <= 38 else pa.decimal256)(int(found[1]), int(found[2]))
    if found := re.fullmatch(r"timestamp\[(\w+), UTC\]", name):
        return pa.timestamp(found[1], "UTC")
    return pa.type_for_alias(name)


def value_type(arrow: Any) -> ValueType:
    if types.is_dictionary(arrow):
        return value_type(arrow.value_type)
    plain = ValueType("text", "parquet", str(arrow))
    if isinstance(arrow, pa.BaseExtensionType):
        known = {"arrow.uuid": replace(plain, kind="uuid"), "arrow.json": replace(plain, kind="json")}
        return known.get(arrow.extension_name) or value_type(arrow.storage_type)
    if types.is_integer(arrow):
        return replace(plain, kind="integer", bits=arrow.bit_width, unsigned=types.is_unsigned_integer(arrow))
    if types.is_floating(arrow):
        return replace(plain, kind="float", bits=32 if arrow.bit_width == 32 else 64)
    if types.is_decimal(arrow):
        return replace(plain, kind="decimal", precision=arrow.precision, scale=arrow.scale)
    if types.is_timestamp(arrow):
        return replace(plain, kind="timestamptz" if arrow.tz else "timestamp", scale=_DIGITS[arrow.unit])
    if types.is_time(arrow) or types.is_duration(arrow):
        return replace(plain, kind="time" if types.is_time(arrow) else "interval", scale=_DIGITS[arrow.unit])
    if types.is_nested(arrow):
        return replace(plain, kind="json")
    if "binary" in plain.name:
        width = arrow.byte_width if types.is_fixed_size_binary(arrow) else None
        return replace(plain, kind="binary", length=width, padded=bool(width))
    if types.is_boolean(arrow) or types.is_date(arrow):
        return replace(plain, kind="boolean" if types.is_boolean(arrow) else "date")
    return replace(plain, name="null" if types.is_null(arrow) else "string")


def _as_text(array: Any) -> list[str | None]:
    type_ = value_type(array.type)
    if types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if isinstance(array.type, pa.BaseExtensionType) and type_.kind != "uuid":
        array = array.storage
    spell: Any = {"boolean": "ft".__getitem__, "binary": lambda value: "\\x" + value.hex(), "uuid": str}.get(type_.kind)
    if types.is_nested(array.type):
        return [None if value is None else nested.dumps(value) for value in _as_python(array)]
    if type_.kind == "interval":
        array, spell = array.cast(pa.int64()), lambda count: times.duration_text(count, type_.scale or 0)
    elif type_.kind == "timestamptz":  # without a zone, it is shown in UTC and much faster
        array = compute.binary_join_element_wise(array.cast(pa.timestamp(array.type.unit)).cast(pa.string()), "+00", "")
    elif types.is_float16(array.type):
        array = array.cast(pa.float64())
    if spell is None:
        return list(array.cast(pa.string()).to_pylist())
    return [None if value is None else spell(value) for value in array.to_pylist()]


def _as_python(array: Any) -> list[Any]:
    """Return nested values, with text for nanoseconds, which Python's own types would cut or refuse."""
    arrow = array.type
    if "[ns" not in str(arrow) and "duration" not in str(arrow):
        return list(array.to_pylist())
    if types.is_map(arrow):
        pairs = _as_python(array.cast(pa.list_(pa.struct([arrow.key_field, arrow.item_field]))))
        return [entries and [list(entry.values()) for entry in entries] for entries in pairs]
    if types.is_struct(arrow):
        rows = zip(array.is_valid().to_pylist(), *map(_as_python, array.flatten()), strict=True)
        return [dict(zip(arrow.names, row, strict=True)) if is_valid else None for is_valid, *row in rows]
    if types.is_nested(arrow):
        items = iter(_as_python(array.flatten()))
        return [None if size is None else list(islice(items, size)) for size in array.value_lengths().to_pylist()]
    spell = spelling.as_json(value_type(arrow), ZoneInfo("UTC"))
    return [text and nested.loads(spell(text)) for text in _as_text(array)]


def _from_text(values: Sequence[str | None], arrow: Any) -> Any:
    if types.is_boolean(arrow):
        return pa.array([None if value is None else value == "t" for value in values], arrow)
    if isinstance(arrow, pa.BaseExtensionType):
        if value_type(arrow).kind == "uuid":
            values = [value and "\\x" + value.replace("-", "") for value in values]
        return pa.ExtensionArray.from_storage(arrow, _from_text(values, arrow.storage_type))
    if types.is_duration(arrow):
        return pa.array([value and int(Decimal(value).scaleb(_DIGITS[arrow.unit])) for value in values], arrow)
    if "binary" in str(arrow):
        return pa.array([None if value is None else bytes.fromhex(value[2:]) for value in values], arrow)
    if types.is_time(arrow):
        return _from_text([value and f"1970-01-01 {value}" for value in values], pa.timestamp(arrow.unit)).cast(arrow)
    return pa.array(values, pa.string()).cast(arrow)


def _is_plain(converter: Converter) -> bool:
    """Return whether pyarrow either reads PostgreSQL's spelling of a value exactly, or refuses it."""
    source, target = converter.source.type, converter.target.type
    if target.name == "string":
        return source.kind in ("text", "uuid") and not source.padded
    if source.kind == "decimal":  # it does not notice every overflow
        return bool(source.precision) and (source.precision, source.scale) == (target.precision, target.scale)
    exact = ("bool", "int64", "double", "date32[day]", "timestamp[us]", "timestamp[us, tz=UTC]")
    return source.kind == target.kind and target.name in exact


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    try:
        with parquet.ParquetFile(file.local, buffer_size=2**16, pre_buffer=False) as opened:
            yield opened
    except (pa.ArrowException, OSError, ValueError) as error:
        raise ActionFailed(f"{file.shown} cannot be read as Parquet: {error}", "files") from None


def _record_batches(opened: Any) -> Iterator[Any]:
    for group in range(opened.num_row_groups):
        about = opened.metadata.row_group(group)
        rows = max(1, min(_BATCH_ROWS, _BATCH_BYTES * about.num_rows // (about.total_byte_size + 1)))
        yield from opened.iter_batches(rows, [group], use_threads=False)


class ParquetReader(Reader):
    def __init__(self, file: File) -> None:
        self.file = file
        with _opened(file) as opened:
            self.columns = [Column(field.name, value_type(field.type)) for field in opened.schema_arrow]

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        first = 1
        with _opened(self.file) as opened:
            for rows in filter(len, _record_batches(opened)):
                columns = [self._column(rows, name) for name in names]
                yield Batch([*columns], self.file.shown, range(first, first + len(rows)))
                first += len(rows)

    def _column(self, rows: Any, name: str) -> list[str | None]:
        try:
            return _as_text(rows[name])
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise ActionFailed(f"column {name!r} of {self.file.shown} cannot be read: {error}", "files") from None


class ParquetWriter(Writer):
    takes_blocks = True

    def __init__(self, temp: Path, old: File | None, source: RowSource, spec: CopySpec, ctx: Context) -> None:
        super().__init__(temp, old, source, spec, ctx)
        kept = {}
        if old:
            with _opened(old) as opened:
                kept = {field.name: field.type for field in opened.schema_arrow}
            self.match_columns(old, list(kept))
        self._schema = pa.schema(
            (each.name, kept.get(each.name) or arrow_type(new_type_name(source.new_type(each, "parquet"), "parquet")))
            for each in self.columns
        )
        self._output = parquet.ParquetWriter(temp, self._schema)
        self._group: list[Any] = []
        self._rows = self._bytes = 0

    def close(self) -> None:
        self._output.close()

    def _add(self, arrays: list[Any]) -> None:
        rows = pa.Table.from_arrays(arrays, schema=self._schema)
        self._group.append(rows)
        self._rows, self._bytes = self._rows + len(rows), self._bytes + rows.get_total_buffer_size()
        if self._rows >= _GROUP_ROWS or self._bytes >= _GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        if self._rows:
            self._output.write_table(pa.concat_tables(self._group))
        self._group, self._rows, self._bytes = [], 0, 0

    def carry_over(self, old: File, keep: Keep) -> int:
        kept = 0
        with _opened(old) as opened:
            for rows in _record_batches(opened):
                rows = rows.filter(pa.array(map(keep, _as_text(rows[self.ordering_index])), pa.bool_()))
                added = [pa.nulls(len(rows), field.type) for field in list(self._schema)[rows.num_columns :]]
                self._add([*rows.columns, *added])
                kept += len(rows)
        return kept

    def write(self, batches: Iterator[Batch | bytes]) -> None:
        converters = [
            Converter(column, Column(field.name, value_type(field.type)), self.spec, self.ctx)
            for column, field in zip(self.columns, self._schema, strict=True)
        ]
        for batch in batches:
            self._add(self._parsed(batch, converters) if isinstance(batch, bytes) else self._arrays(batch, converters))
        self._flush()
        for converter in converters:
            converter.report()

    def _arrays(self, batch: Batch, converters: Sequence[Converter]) -> list[Any]:
        columns = convert_batch(batch, converters).columns
        return [self._array(values, field) for values, field in zip(columns, self._schema, strict=True)]

    def _parsed(self, block: bytes, converters: Sequence[Converter]) -> list[Any]:
        """Have pyarrow parse a block of COPY's text.

        Only the columns that it cannot read exactly use the conversion rules.
        """
        names = self._schema.names
        direct = {
            field.name: field.type for field, each in zip(self._schema, converters, strict=True) if _is_plain(each)
        }
        try:
            table = csv.read_csv(
                pa.BufferReader(b"\n" + block),  # or a byte order mark at the start of a value would be dropped
                csv.ReadOptions(use_threads=False, block_size=len(block) + 2, skip_rows=1, column_names=names),
                csv.ParseOptions(delimiter="\t", quote_char=False, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()) | direct,
                    null_values=["\\N"],
                    strings_can_be_null=True,
                    true_values=["t"],
                    false_values=["f"],
                ),
            )
        except pa.ArrowInvalid:  # such as 'infinity', which the rules name
            return self._arrays(copy_text.decode(block, len(converters)), converters)
        arrays = []
        for array, field, converter in zip(table.columns, self._schema, converters, strict=True):
            has_escapes = types.is_string(array.type) and compute.any(compute.match_substring(array, "\\")).as_py()
            if has_escapes or field.name not in direct:
                values = [each and copy_text.unescape(each) if has_escapes else each for each in array.to_pylist()]
                array = self._array(converter(values, Batch([values])), field)
            arrays.append(array)
        return arrays

    def _array(self, values: Sequence[str | None], field: Any) -> Any:
        try:
            return _from_text(values, field.type)
        except pa.ArrowException as error:
            raise ActionFailed(f"column {field.name!r} cannot hold a value as {field.type}: {error}", "files") from None
