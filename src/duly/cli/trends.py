"""A task's trends, drawn small."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from duly.cli.tables import facts, heading
from duly.cli.wording import length

if TYPE_CHECKING:
    from duly.service.trends import Trend, TrendPoint

_BARS = "▁▂▃▄▅▆▇█"
_WIDEST = 49


def show_trend(trend: "Trend") -> None:
    if not any(point.runs for point in trend.points):
        return
    step = -(-len(trend.points) // _WIDEST)
    groups = [trend.points[start : start + step] for start in range(0, len(trend.points), step)]

    def line(field: str, measure: Callable[[Sequence["TrendPoint"], str], float], words: Callable[[float], str]) -> str:
        if not any(getattr(point, field) for point in trend.points) and field != "written":
            return ""
        if all(getattr(point, field) is None for point in trend.points):
            return ""
        values = [measure(group, field) if any(point.runs is not None for point in group) else None for group in groups]
        return f"▕{sparkline(values)}▏ {words(measure(trend.points, field))}"

    counts = {"Runs": "runs", "Errors": "errors", "Read": "read", "Written": "written"}
    times = {"Duration": "duration", "Read time": "read_time", "Write time": "write_time"}
    heading(f"Last {trend.range}")
    facts(
        {label: line(field, _total, "{:,.0f}".format) for label, field in counts.items()}
        | {label: line(field, _mean, lambda mean: f"mean {length(mean)}") for label, field in times.items()}
    )


def sparkline(values: Sequence[float | None]) -> str:
    """A gap, such as a pause, is blank, and a zero is a dot."""
    top = max((value or 0 for value in values), default=0)
    return "".join(
        " " if value is None else "·" if value <= 0 else _BARS[round(value / top * (len(_BARS) - 1))]
        for value in values
    )


def _total(points: Sequence["TrendPoint"], field: str) -> float:
    return sum(getattr(point, field) or 0 for point in points)


def _mean(points: Sequence["TrendPoint"], field: str) -> float:
    measured = [(getattr(point, field), point.runs) for point in points if getattr(point, field) is not None]
    runs = sum(count or 0 for _, count in measured)
    return float(sum(value * count for value, count in measured) / runs) if runs else 0
