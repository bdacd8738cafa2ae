"""A service's figures in Prometheus' format. The first scrape imports this, and the library."""

import itertools
from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from kuntur_bus.vitals import BOUNDS_S, Durations, Figure, Vitals

_PROCESS = ProcessCollector(registry=None)


class _Figures(Collector):
    def __init__(self, service: str, vitals: Vitals) -> None:
        self._service, self._vitals = service.replace("-", "_"), vitals

    def collect(self) -> Iterator[Metric]:
        for source in self._vitals.figures:
            for figure in source():
                is_common = figure.name.startswith("kuntur_")
                name = figure.name if is_common else f"kuntur_{self._service}_{figure.name}"
                yield _family(name, figure)
        yield from _PROCESS.collect()


def render(service: str, vitals: Vitals) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Figures(service, vitals))
    return generate_latest(registry)


def _family(name: str, figure: Figure | Durations) -> Metric:
    if isinstance(figure, Durations):
        bounds = [*map(str, BOUNDS_S), "+Inf"]
        buckets = list(zip(bounds, itertools.accumulate(figure.counts), strict=True))
        return HistogramMetricFamily(name, figure.meaning, buckets, figure.total_s)
    kind = CounterMetricFamily if figure.kind == "counter" else GaugeMetricFamily
    family = kind(name, figure.meaning, labels=figure.labels)
    values = figure.values.items() if isinstance(figure.values, Mapping) else [((), figure.values)]
    for key, value in values:
        labels = [key] if isinstance(key, str) else key
        family.add_metric([text.encode(errors="replace").decode() for text in labels], value)
    return family
