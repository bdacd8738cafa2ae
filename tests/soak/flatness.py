"""The rule by which a series of samples counts as flat.

The first third of a run is warm-up. A gauge is flat if its median in the last third is no higher
than its peak in the middle third, plus an allowance. So spikes and sawteeth pass, and steady growth
does not. A gauge that fills up to a limit is held to that limit instead, in every sample.
"""

from statistics import median
from typing import NamedTuple

from kuntur_pool.logs import MAX_LOG_BYTES
from tests.soak.gauges import Gauge

MIB = 1 << 20
SLOTS = 32
IN_BYTES = ("memory", "stream", "disk")
ALLOWANCES = {
    "memory": 2 * MIB,
    Gauge("memory", "nats"): 16 * MIB,  # Go collects its garbage when the heap has doubled.
    "descriptors": 8,
    "threads": 4,
    "stream": MIB // 2,
    "streams": 0,
    "disk": MIB // 2,
}


class Judgement(NamedTuple):
    gauge: Gauge
    middle: float
    """The peak."""
    last: float
    """The median."""
    peak: float
    limit: float | None
    passes: bool


def limits(history_bytes, retention_s):
    return {
        Gauge("consumers", "JetStream"): 0,
        Gauge("descriptors", "startd's deputy"): 20 + 8 * SLOTS,
        Gauge("threads", "startd's deputy"): 33,
        Gauge("threads", "schedd's deputy"): 33,
        Gauge("folders", "EXECUTE"): 4 + SLOTS,
        Gauge("stream", "history"): history_bytes,
        Gauge("stream", "queue"): 8 * MIB,  # It is folded into a snapshot at 4.
        Gauge("stream", "events"): float(
            "inf"
        ),  # Its size follows the pace of jobs; its age tells.
        Gauge("age", "the oldest event"): retention_s + 10,
        Gauge("disk", "the history index"): 2 * history_bytes + 8 * MIB,  # with SQLite's own log
        Gauge("disk", "the largest log"): 2 * MAX_LOG_BYTES + 2 * MIB,  # with its .old
        Gauge("disk", "nats, beyond its streams"): 32 * MIB,  # It deletes whole blocks of up to 8.
    }


def judge(samples, limits):
    """`samples` are taken at even steps of the run, and each maps gauges to readings."""
    third = len(samples) // 3
    for gauge in sorted({gauge for sample in samples for gauge in sample}):
        series = [sample.get(gauge, 0) for sample in samples]
        middle, last, peak = max(series[third:-third]), median(series[-third:]), max(series)
        if (limit := limits.get(gauge)) is None:
            passes = last <= middle + ALLOWANCES.get(gauge, ALLOWANCES[gauge.kind])
        else:
            passes = peak <= limit
        yield Judgement(gauge, middle, last, peak, limit, passes)
