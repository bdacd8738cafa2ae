"""The schedd's core, when the negotiator changes."""

import pytest

from kuntur_proto.claims import Boot, Claimed, Reports, Slot
from kuntur_proto.jobs import Resources
from kuntur_proto.matching import Charge, Offer, Offers
from kuntur_proto.subjects import Role


@pytest.mark.parametrize(("next_message", "running"), [((1, 2), [0]), ((2, 1), [])])
def test_an_offer_is_given_up_when_a_new_negotiator_cannot_count_it(schedd, next_message, running):
    schedd.submit()
    dispatch = schedd.core.dispatch
    boot, (shape,) = dispatch.demand.feed.boot, dispatch.shapes.by_id
    offer = Offer("1.1", shape, "node", "slot1", 1, Charge("ann", 1.0))
    schedd.tell(Role.NEGOTIATOR, "pool", Offers(boot, 1, 1, (offer,)))
    schedd.tell(Role.NEGOTIATOR, "pool", Offers(boot, *next_message, ()))
    claimed = Claimed("1.1", (Slot("claim", "slot1_1", Resources(1, 1, 1)),))
    schedd.tell(Role.STARTD, "node", Reports(Boot("h", "b"), 1.0, (claimed,)))
    assert schedd.running() == running
