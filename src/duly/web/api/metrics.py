"""Serves `/metrics` in Prometheus's text format."""

from collections.abc import Iterable, Iterator

from fastapi import APIRouter, Request, Response
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from duly.service.admin.metrics import Gauge, read_gauges
from duly.version import __version__
from duly.web.auth import Caller

router = APIRouter(include_in_schema=False)


@router.get("/metrics")
def show_metrics(service: Caller, request: Request, tasks: bool = True) -> Response:
    """Return the metrics. `tasks=false` leaves out the series of single tasks."""
    failing = len(request.app.state.loop_errors())
    gauges = [
        Gauge("info", "The version of the node that answers.", ["version"], {(__version__,): 1}),
        Gauge("troubled_loops", "Loops of the node that answers that are failing or stuck.", [], {(): failing}),
        *read_gauges(service, each_task=tasks),
    ]
    return Response(generate_latest(_Snapshot(gauges)), media_type="text/plain; version=0.0.4; charset=utf-8")


class _Snapshot(Collector):
    """A Prometheus collector of values that are already read."""

    def __init__(self, gauges: Iterable[Gauge]) -> None:
        self._gauges = gauges

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for gauge in self._gauges:
            family = GaugeMetricFamily(f"duly_{gauge.name}", gauge.meaning, labels=gauge.labels)
            for labels, value in gauge.values.items():
                family.add_metric(labels, value)
            yield family
