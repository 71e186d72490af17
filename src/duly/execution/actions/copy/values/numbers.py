"""Reads numbers, and checks them against integer, decimal, float and boolean columns."""

import math
import re
import struct
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Context, Decimal

from duly.execution.actions.copy.values.types import NUMBERS, Loss, Notation, ValueType

_MAX_EXPONENT = 140_000  # beyond any database's numbers
_EXACT = Context(prec=3 * _MAX_EXPONENT, rounding=ROUND_HALF_UP)
_NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,6})?|inf|infinity)|nan", re.IGNORECASE | re.ASCII)
_CODE = re.compile(r"[+-]?0\d|\+\d{7,}$")
AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
IP_ADDRESS = re.compile(r"(?:(?:1\d\d|2[0-4]\d|25[0-5]|0?\d\d?)(?:\.(?!$)|$)){4}")
WITH_MARK = {
    mark: re.compile(
        rf"[+-]?(?:\d+|[1-9]\d{{0,2}}([{other} '’\xa0\u202f])\d{{3}}(?:\1\d{{3}})*)(?:[{mark}]\d+(?:[eE][+-]?\d+)?)?"
    )
    for mark, other in (".,", ",.")
}
_MARKED = r"\d[\d '’\xa0\u202f]*(?:[.,]\d+)+"
_IN_ACCOUNTS = re.compile(rf"\(({_MARKED})\)|({_MARKED})-")
_GROUPING = re.compile(r"[^\d.,eE+-]")
_BOOLEANS = dict.fromkeys(("t", "true", "y", "yes", "on", "1"), "t")
_BOOLEANS |= dict.fromkeys(("f", "false", "n", "no", "off", "0"), "f")
_GIVE_MARK = "Give csv: {decimal: ','} or csv: {decimal: '.'}"


def normalized(text: str) -> str:
    """Strip a number's text, and spell any minus as -. (1.5) and 1.5- are negative, but (1) may be a code."""
    text = text.strip().replace("−", "-")
    found = _IN_ACCOUNTS.fullmatch(text) if text.endswith((")", "-")) else None
    return f"-{found[1] or found[2]}" if found else text


def parse(text: str, source: ValueType, notation: Notation | None) -> Decimal:
    if source.kind in NUMBERS:
        return Decimal(text)
    if source.kind == "boolean":
        return Decimal(text == "t")
    text = _with_point(normalized(text), notation) if notation else normalized(text)
    if not _NUMBER.fullmatch(text) or abs((number := Decimal(text)).adjusted()) > _MAX_EXPONENT:
        raise Loss("it is not a number", fix="Correct the value, or make the column text")
    return number


def _with_point(text: str, notation: Notation) -> str:
    """Respell a CSV file's number with a decimal point and no grouping."""
    mark = notation.decimal
    if not notation.grouped and AMBIGUOUS.fullmatch(text) and (mark is None or mark not in text):
        raise Loss("its mark could be a decimal mark or could group thousands", fix=_GIVE_MARK)
    if not notation.grouped and IP_ADDRESS.fullmatch(text):
        raise Loss("it may be an IP address", fix="Make the column text, or give csv: {decimal: ','}")
    marks = [mark] if mark and notation.grouped else [".", ","]
    for each in marks:
        if WITH_MARK[each].fullmatch(text):
            return _GROUPING.sub("", text).replace("," if each == "." else ".", "").replace(",", ".")
    if any(pattern.fullmatch(text) for pattern in WITH_MARK.values()):
        raise Loss(f"the column's decimal mark is {mark!r}", fix=f"Correct the value. Or: {_GIVE_MARK}")
    return text


def check_not_a_code(text: str, source: ValueType, converted: object) -> None:
    """Refuse text such as 01067 or +4915112345, which a number would not give back."""
    if source.kind not in NUMBERS and _CODE.match(normalized(text)):
        raise Loss("a number drops the leading zero or plus", converted, fix="Make the column text")


def _special(number: Decimal, target: ValueType) -> str:
    """Return NaN or an infinity, if the target has it."""
    if target.system == "postgresql":
        holds = target.kind == "float" or (target.kind == "decimal" and (number.is_nan() or not target.precision))
    else:
        holds = target.kind == "float" and (
            target.system == "parquet" or (target.system == "sqlite" and not number.is_nan())
        )
    if not holds:
        raise Loss(f"{target} has no such number", None, fix="Make the column text")
    return str(number)


def _rounded(number: Decimal, scale: int) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-scale), context=_EXACT)


def to_integer(number: Decimal, source: ValueType, target: ValueType) -> str:
    if not number.is_finite():
        return _special(number, target)
    whole = _rounded(Decimal(float(number)) if source.kind == "float" else number, 0)
    is_bad_year = target.name.startswith("year") and whole and not 1901 <= whole <= 2155
    if not target.range.start <= whole < target.range.stop or is_bad_year:
        raise Loss(f"it is out of the range of {target}")
    if number != _rounded(number, 0):
        raise Loss("it is not a whole number", str(int(whole)))
    return str(int(whole))


def to_decimal(number: Decimal, source: ValueType, target: ValueType) -> str:
    if not number.is_finite():
        return _special(number, target)
    if target.precision is None:
        return f"{number:f}"
    scale = target.scale or 0
    kept = _rounded(number, scale)
    if (kept and kept.adjusted() >= target.precision - scale) or (target.unsigned and kept < 0):
        raise Loss(f"it is out of the range of {target}")
    if kept != number:
        raise Loss(f"{target} would round it to {kept:f}", f"{kept:f}")
    return f"{kept:f}"


def single(value: float) -> float:
    """Round to the nearest 32-bit float."""
    try:
        return float(struct.unpack("<f", struct.pack("<f", value))[0])
    except OverflowError:
        return math.inf


def shortest_single(value: float) -> str:
    """Return the fewest digits that name a 32-bit float."""
    return next(text for digits in range(6, 18) if single(float(text := f"{value:.{digits}g}")) == value)


def to_float(number: Decimal, source: ValueType, target: ValueType) -> str:
    """A float holds a number if it is that number, or if its shortest digits are."""
    if not number.is_finite():
        return _special(number, target)
    if target.precision is not None:  # MySQL's float(M,D)
        to_decimal(number, source, target)
    value = single(float(number)) if target.bits == 32 else float(number)
    if math.isinf(value) or (target.unsigned and value < 0):
        raise Loss(f"it is out of the range of {target}")
    shown = shortest_single(value) if target.bits == 32 else repr(value)
    is_same = Decimal(value) == number or (source.kind != "integer" and Decimal(shown) == number)
    if source.kind == "float":
        is_same = is_same or value == float(number)
    if target.bits == 32 and (source.kind, source.bits) != ("float", 32):
        # Readers get only the digits that are printed, and MySQL prints six.
        shown = f"{value:.6g}" if target.system == "mysql" and not target.precision else shown
        is_same = is_same and (Decimal(shown) == number or (source.kind == "float" and target.system != "mysql"))
    elif source.system in ("csv", "jsonl") and len(number.as_tuple().digits) == 17 and number != _rounded(number, 0):
        is_same = is_same or Decimal(f"{value:.17g}") == number  # as C programs print a double
    if not is_same:
        raise Loss(f"{target} would round it to {shown}", repr(value))
    return repr(value)


def not_shortest(values: Sequence[str]) -> Sequence[str]:
    """Return the values that are not the shortest digits of a finite float. pyarrow prints those faster than Python."""
    import pyarrow as pa
    from pyarrow import compute

    texts = pa.array(values, pa.string())
    try:
        floats = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return values
    is_odd = compute.or_(compute.not_equal(floats.cast(pa.string()), texts), compute.invert(compute.is_finite(floats)))
    return [text for text in texts.filter(is_odd).to_pylist() if "n" in text.lower() or repr(float(text)) != text]


def to_boolean(text: str, source: ValueType) -> str:
    if source.kind in NUMBERS:
        if (number := Decimal(text)).is_nan() or number not in (0, 1):
            raise Loss("it is neither 0 nor 1", "t")
        return "t" if number else "f"
    if (found := _BOOLEANS.get(text.strip().lower())) is None:
        raise Loss("it is neither true nor false", fix="Correct the value, or make the column text")
    return found


def fitting_pattern(source: ValueType, target: ValueType, notation: Notation | None) -> str | None:
    """Return a pattern for values that fit as they are. It need not match all that do."""
    if target.name.startswith("year") or (target.kind == "float" and target.precision):
        return None
    sign = "" if target.unsigned else "-?"
    scale: int | None
    if target.kind == "integer":
        digits, scale = len(str(target.range.stop)) - 1, 0
        digits = min(digits, 15) if source.kind == "float" else digits
    elif target.kind == "decimal":
        scale = (target.scale or 0) if target.precision else 1000
        digits = (target.precision or 2000) - scale
    elif source.kind == "float" and source.bits <= target.bits == 64:
        return rf"{sign}\d+(?:\.\d+)?(?:e[+-]?\d+)?"
    else:
        digits, scale = (3, 3) if target.bits == 32 else (9, 6)
    if digits < 1 or scale < 0:
        return None
    has_point = scale and (notation is None or notation.decimal == ".")
    return rf"(?:{sign}[1-9]\d{{0,{digits - 1}}}|0|{sign}0(?=\.))" + (rf"(?:\.\d{{1,{scale}}})?" if has_point else "")
