"""The verdicts that events carry."""

import pytest

from kuntur_proto.events import JobEvicted, JobHeld, JobRemoved
from kuntur_schedd.outbox import EVENTS


def ruled(bench):
    details = (notice.detail for notice in bench.core.queue.outbox.pending[EVENTS])
    return [
        (type(d), d.verdict.rule, d.verdict.values) for d in details if getattr(d, "verdict", None)
    ]


@pytest.mark.parametrize(
    ("rule", "kinds"),
    [
        ("periodic_vacate", [JobEvicted]),
        ("periodic_hold", [JobHeld, JobEvicted]),
        ("periodic_remove", [JobEvicted, JobRemoved]),
    ],
)
def test_each_event_of_a_stopped_run_has_the_verdict_and_no_secret(bench, rule, kinds):
    bench.queue(f'environment = T=1\n{rule} = NumJobStarts > 0 && Environment =!= ""')
    bench.start()
    bench.sample()
    bench.wait(1)
    bench.stop()
    values = ("Environment", "(private)"), ("NumJobStarts", "1")
    assert ruled(bench) == [(kind, rule, values) for kind in kinds]
