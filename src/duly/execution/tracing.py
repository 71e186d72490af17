"""OpenTelemetry spans for attempts. Nothing here imports it: it is used only where the program has set up an SDK."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

from duly.errors import Skip
from duly.version import __version__

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Span


class SpanFacts(NamedTuple):
    """What an attempt's span says, in plain values that a worker can send to a child."""

    task: str
    run_id: int
    attempt: int
    queued_by: str | None
    """The W3C `traceparent` of the code that queued the run."""


def is_enabled() -> bool:
    if (api := sys.modules.get("opentelemetry.trace")) is None or not hasattr(api, "get_tracer_provider"):
        return False
    return not isinstance(api.get_tracer_provider(), api.ProxyTracerProvider | api.NoOpTracerProvider)


def traceparent() -> str | None:
    """Return the W3C `traceparent` of the current span, if there is one."""
    if not is_enabled():
        return None
    carrier: dict[str, str] = {}
    _propagator().inject(carrier)
    return carrier.get("traceparent")


@contextmanager
def attempt_span(facts: SpanFacts) -> Iterator["Span"]:
    """Begin a trace with a link to the code that queued the run, whose own trace may have ended days ago."""
    from opentelemetry import trace
    from opentelemetry.context import Context

    origin = trace.get_current_span(_context(facts.queued_by or "")).get_span_context()
    with trace.get_tracer("duly", __version__).start_as_current_span(
        f"run {facts.task}",
        Context(),
        trace.SpanKind.CONSUMER,
        {"duly.task": facts.task, "duly.run.id": facts.run_id, "duly.run.attempt": facts.attempt},
        [trace.Link(origin)] if origin.is_valid else [],
    ) as span:
        try:
            yield span
        except Skip as error:
            skip = error
        else:
            return
    raise skip  # outside the span, which would record it as an error


def record_outcome(span: "Span", state: str, reason: str | None, message: str | None) -> None:
    from opentelemetry.trace import StatusCode

    span.set_attributes({"duly.attempt.state": state, **({"duly.attempt.reason": reason} if reason else {})})
    if state == "failed":
        span.set_attribute("error.type", reason or "failed")
        span.set_status(StatusCode.ERROR, message)


def within(span: "Span | None") -> AbstractContextManager[object]:
    """Make the attempt's span the current one, as in the thread of a step or an item."""
    if span is None:
        return nullcontext()
    from opentelemetry import trace

    return trace.use_span(span, record_exception=False, set_status_on_exception=False)


def in_child(parent: str | None, facts: SpanFacts) -> AbstractContextManager[object]:
    """Continue the worker's span in a child. If only the child has an SDK, the span begins there."""
    if not is_enabled():
        return nullcontext()
    from opentelemetry import trace

    return within(trace.get_current_span(_context(parent))) if parent else attempt_span(facts)


def _context(parent: str) -> "Context":
    context: Context = _propagator().extract({"traceparent": parent})
    return context


def _propagator() -> Any:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()
