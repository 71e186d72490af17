"""The state that the actions of one attempt share."""

import copy
import json
import threading
from collections.abc import Callable, Mapping
from typing import Any

from duly.execution.actions.python.call import encode_result
from duly.execution.job import Job
from duly.execution.output import Output, storable
from duly.execution.positions import AttemptPositions
from duly.model.runs.outcome import LARGEST_RESULT, MAX_MEASURE, Measures, Outcome
from duly.model.runs.state import Level
from duly.model.secrets import Secrets, map_text

MAX_MESSAGE = 1000
MAX_RESULT_DEPTH = 100
_LOCK = threading.RLock()


class AttemptState:
    """An attempt's secrets, log, measures and notes. Most runs need no secrets or log, so those are lazy."""

    __slots__ = (
        "_output",
        "_output_limit",
        "_positions",
        "_secrets",
        "counts_files",
        "has_waited_for_files",
        "job",
        "measures",
        "notes",
    )

    def __init__(self, job: Job, output_limit: int) -> None:
        self.job = job
        self._output_limit = output_limit
        self._secrets: Secrets | None = None
        self._output: Output | None = None
        self._positions: AttemptPositions | None = None
        self.measures: Measures | None = None
        self.counts_files = True
        """Whether a `files` action reports its files as rows. They must not be added to real rows."""
        self.has_waited_for_files = False
        self.notes = dict(job.notes) if job.notes else {}

    @property
    def secrets(self) -> Secrets:
        if self._secrets is None:
            with _LOCK:
                self._secrets = self._secrets or Secrets(self.job.access)
        return self._secrets

    @property
    def output(self) -> Output:
        if self._output is None:
            with _LOCK:
                self._output = self._output or Output(self.job.reporter.log, self.secrets, self._output_limit)
        return self._output

    @property
    def positions(self) -> AttemptPositions:
        with _LOCK:
            self._positions = self._positions or AttemptPositions(self.job.acquire_positions)
        return self._positions

    def save_note(self, key: str, value: Any) -> None:
        self.job.reporter.save_note(key, value)
        self.notes[key] = value

    def measure(
        self, added: Mapping[str, int], peak_memory: int | None = None, progress: float | None = None, live: bool = True
    ) -> None:
        """Add to the attempt's totals. With `live` they are reported at once."""
        with _LOCK:
            totals = self.measures = self.measures or Measures()
            for name, amount in added.items():
                setattr(totals, name, max(0, min(MAX_MEASURE, (getattr(totals, name) or 0) + amount)))
            if peak_memory:
                totals.peak_memory = max(peak_memory, totals.peak_memory or 0)
            if progress is not None:
                totals.progress = progress
            if live:
                self.job.reporter.measure(copy.copy(totals))

    def one_line(self, message: str) -> str:
        """Mask, flatten and shorten a message so that it can be stored."""
        text = " ".join(storable(self.secrets.mask(message)).split())
        return text if len(text) <= MAX_MESSAGE else text[: MAX_MESSAGE - 1] + "…"

    def accept_result(self, text: str | bytes, log: Callable[[Level, str], None]) -> Any:
        """Parse and mask a job's JSON result. The ValueError says what is wrong with it."""
        try:
            if isinstance(text, bytes):  # it may list files, whose names are any bytes
                text = text.decode(json.detect_encoding(text), "surrogateescape")
            value = json.loads(text)
            _check_depth(value, MAX_RESULT_DEPTH)
        except RecursionError:
            raise ValueError(f"is nested more than {MAX_RESULT_DEPTH} deep") from None
        except ValueError as error:
            raise ValueError(f"is not JSON ({error})") from None
        changed = []

        def clean(inner: str) -> str:
            if (kept := storable(masked := self.secrets.mask(inner))) != masked:
                changed.append(kept)
            return kept

        value = map_text(value, clean, keys=True)
        encode_result(value, LARGEST_RESULT)
        if changed:
            log(
                "warning",
                f"The result holds NUL or bytes that are not UTF-8. They are replaced, as in {changed[0]:.200}",
            )
        return value

    def close(self, outcome: Outcome) -> Outcome:
        if self._output:
            self._output.close()
        outcome.measures = self.measures
        return outcome


def _check_depth(value: Any, levels: int) -> None:
    if isinstance(value, dict | list):
        if not levels:
            raise RecursionError
        for inner in value.values() if isinstance(value, dict) else value:
            _check_depth(inner, levels - 1)
