import pytest

from kuntur_classad import ClassAd
from kuntur_proto.commands import Act, Action, Edit, Selection
from kuntur_proto.subjects import Role

DOUBLING = "[" + "".join(f"a{n} = a{n + 1} + a{n + 1}; " for n in range(40)) + "a40 = 1].a0"
COSTLY = Selection(constraint=f"ProcId == 0 || {DOUBLING} == 7")


@pytest.mark.parametrize(
    "change", [Act("key", Action.REMOVE, COSTLY), Edit("key", COSTLY, ClassAd({"Colour": 1}))]
)
def test_a_constraint_that_would_stall_the_schedd_changes_nothing(schedd, change):
    schedd.submit(1000)
    assert "the constraint needs more than" in schedd.tell(Role.USER, "ann", change).reason
    assert schedd.values("Colour") == [None] * 1000
