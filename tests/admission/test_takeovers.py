"""What must still hold under the next schedd, or after the wall clock has jumped."""

import pytest

from kuntur_bus.clock import Now
from kuntur_bus.log import Recovery
from kuntur_classad import ClassAd, Expr
from kuntur_proto.claims import Boot, Holding, Reports, Run
from kuntur_proto.commands import KEY_LIFETIME_S
from kuntur_schedd.core import Core
from kuntur_schedd.snapshot import encode_queue, recover


def test_a_run_that_was_committed_and_never_sent_goes_out_as_it_was_matched(schedd):
    schedd.submit(Requirements=Expr("MY.NumShadowStarts =?= undefined"))
    schedd.start()
    queue = recover("queue", Recovery(2, encode_queue(schedd.core.queue), []))
    core = Core(queue, schedd.core.settings, 2, schedd.now)
    core.dispatch.on_reports("node", Reports(Boot("h", "b"), 2.0, (Holding({}),)), schedd.now)
    told = [getattr(message, "orders", ()) for _, message in core.take_step(schedd.now).messages]
    (run,) = (order for orders in told for order in orders if isinstance(order, Run))
    assert run.ad["NumShadowStarts"] == 1
    assert ClassAd(run.as_matched, parent=run.ad).evaluate("Requirements") is True


@pytest.mark.parametrize("jump_s", [10 * KEY_LIFETIME_S, -10 * KEY_LIFETIME_S])
def test_a_key_outlasts_a_jump_of_the_clock_and_is_forgotten_later(schedd, jump_s):
    schedd.submit()
    schedd.edit(1, key="once", Colour="red")
    schedd.now = Now(schedd.now.wall + jump_s, schedd.now.mono)
    schedd.edit(1, Colour="blue")
    schedd.edit(1, key="once", Colour="red")
    assert schedd.values("Colour") == ["blue"]

    schedd.commit = lambda: None  # It replays the whole log each time.
    for _ in range(100):
        schedd.edit(1, Colour="blue")
    assert not any(key.endswith("/once") for key in schedd.core.queue.answers)
