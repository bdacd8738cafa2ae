"""A startd checks a costly job once, and leaves the pace of further ones to the negotiator."""

import pytest

from kuntur_classad import ClassAd, Expr, parse_ads
from kuntur_proto import claims
from kuntur_proto.claims import Claimed
from tests.limits.costly import ladder
from tests.machine_policy.conftest import JOB, Node


@pytest.mark.parametrize(("rungs", "is_costly"), [(1, False), (14, True)])
def test_a_costly_job_gets_one_claim_of_an_offer_and_does_not_reuse_it(tmp_path, rungs, is_costly):
    node, costly = Node(tmp_path, ""), ladder(rungs, "1") | {"Requirements": Expr("Heavy > 0")}
    job = node.start("; ".join(f"{name} = {value}" for name, value in costly.items()))
    assert job.end().claim_closed == is_costly

    ad = ClassAd(costly, parent=parse_ads(f"[{JOB}]")[0])
    node.order(claims.Claim("many", "slot1@node", 3, ad))
    [answer] = (r for r in node.reports if isinstance(r, Claimed) and r.offer == "many")
    assert len(answer.slots) == (1 if is_costly else 3)
