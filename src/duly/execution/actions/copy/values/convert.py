"""Applies the rules to each value of a batch, and refuses a loss that the task does not allow."""

from collections.abc import Callable, Sequence
from typing import Any

from duly.execution.actions.copy.values import rules, spelling
from duly.execution.actions.copy.values.rules import Rule
from duly.execution.actions.copy.values.types import Batch, ClockChange, Column, Loss, ValueType
from duly.execution.actions.errors import ActionFailed
from duly.execution.context import Context
from duly.model.actions.copy import CopySpec
from duly.text import plural

_SHOWN = 60


class Converter:
    """Converts one column's values for their target."""

    def __init__(
        self,
        source: Column,
        target: Column,
        spec: CopySpec,
        ctx: Context,
        choose: Callable[[ValueType], Rule | None] | None = None,
    ) -> None:
        """`choose` gives the rule for a type of value, for a target that has rules of its own."""
        self.source, self.target, self._ctx = source, target, ctx
        self._choose = choose or (lambda type_: rules.rule(type_, target.type, source.notation, ctx.timezone))
        self._allows_loss = source.name.lower() in map(str.lower, spec.allow_loss)
        self._is_time_column = source.name.lower() == (spec.time_column or "").lower()
        self._changed, self._example = 0, ""
        # A CSV file quotes an empty cell or not, as its program likes, and only text can be empty.
        self._blank_is_null = source.type.system == "csv" and target.type.kind not in ("text", "binary")

    @property
    def is_needed(self) -> bool:
        return self.source.dynamic or self.target.fills_null or self._choose(self.source.type) is not None

    def __call__(self, values: Sequence[Any], batch: Batch) -> Sequence[Any]:
        if not self.source.dynamic:
            converted = self._convert(values, self.source.type, batch)
        else:
            converted = list(values)
            for python_type in set(map(type, values)) - {type(None)}:
                kind, spell = spelling.of_python(python_type)
                texts = [spell(value) if type(value) is python_type else None for value in values]
                done = self._convert(texts, ValueType(kind, self.source.type.system), batch)
                converted = [
                    old if text is None else new for old, text, new in zip(converted, texts, done, strict=True)
                ]
        if self.target.fills_null and None in converted:
            loss = Loss("the database would store a value of its own", None, fix="Leave the column out with 'query'")
            self.lose(loss, None, batch, converted.index(None))
        return converted

    def _convert(self, values: Sequence[str | None], source: ValueType, batch: Batch) -> Sequence[Any]:
        if (rule := self._choose(source)) is None:
            return values
        convert = rule.convert
        if rule.all_fit:
            present: Any = [value for value in values if value is not None] if None in values else values
            if rule.all_fit(present):
                if rule.when_fit is None:
                    return values
                convert = rule.when_fit
        try:
            return [None if value is None else convert(value) for value in values]
        except Loss:
            return [self._convert_one(convert, value, batch, index) for index, value in enumerate(values)]

    def _convert_one(self, convert: rules.Convert, value: str | None, batch: Batch, index: int) -> Any:
        try:
            return None if value is None else convert(value)
        except Loss as loss:
            if self._blank_is_null and not (value or "").strip():
                return None
            return self.lose(loss, value, batch, index)

    def lose(self, loss: Loss, value: str | None, batch: Batch, index: int) -> Any:
        """Return what is stored in place of a value that does not fit, or else fail the run."""
        shown = "NULL" if value is None else repr(value[:_SHOWN]) + "…" * (len(value) > _SHOWN)
        # Windows are built to take the hours around a change of the clocks together.
        is_allowed = self._allows_loss or (self._is_time_column and isinstance(loss, ClockChange))
        if is_allowed and loss.nearest is not ...:
            self._changed += 1
            self._example = self._example or f"{shown}: {loss}"
            return loss.nearest
        place = f"{batch.file}, row {batch.row_numbers[index]}: " if batch.file else ""
        what = f"{loss.what}, as in {shown}" if loss.what else shown
        in_file = self.target.type.system in ("parquet", "csv", "jsonl")
        fix = loss.fix or ("Cast it to another type in 'query'" if in_file else "Widen the column")
        if in_file and "ake the column" in fix:
            fix = "Cast it to text in 'query'"
        if loss.nearest is not ...:
            outcome = "store NULL" if loss.nearest is None and value is not None else "accept the loss"
            fix += f", or {outcome} with allow_loss: [{self.source.name}]"
        raise ActionFailed(f"{place}column {self.target.name!r} cannot hold {what}: {loss}. {fix}", "sql") from None

    def report(self) -> None:
        """Log the losses that were allowed."""
        if self._changed:
            log = self._ctx.log.info if self._allows_loss else self._ctx.log.warning
            log(f"Changed {plural(self._changed, 'value')} of {self.source.name!r}, such as {self._example}")


def convert_batch(batch: Batch, converters: Sequence[Converter | None]) -> Batch:
    pairs = zip(converters, batch.columns, strict=True)
    return Batch([each(values, batch) if each else values for each, values in pairs], batch.file, batch.row_numbers)
