"""A submission that has guessed its reservation."""

import pytest

from kuntur_classad import AdTable, ClassAd
from kuntur_proto.commands import ClusterReserved, ReservationLost, ReserveCluster, Submit
from kuntur_proto.subjects import Role
from tests.admission.conftest import JOB

JOBS = AdTable(ClassAd(JOB), (), [()])


def tell(schedd, message):
    return schedd.tell(Role.USER, "ann", message)


def test_a_right_guess_is_queued_once(schedd):
    view = tell(schedd, ReserveCluster("other")).view
    submit = Submit("key", 2, JOBS, guess=ClusterReserved(2, view))
    assert [tell(schedd, submit).cluster for _ in range(2)] == [2, 2]
    assert schedd.submit().cluster == 3


@pytest.mark.parametrize(
    ("cluster", "guessed", "elsewhere"), [(1, 1, ""), (3, 3, ""), (1, 2, ""), (2, 2, "far")]
)
def test_a_wrong_guess_takes_no_id(schedd, cluster, guessed, elsewhere):
    view = tell(schedd, ReserveCluster("other")).view
    guess = ClusterReserved(guessed, view + elsewhere)
    assert tell(schedd, Submit("key", cluster, JOBS, guess=guess)) == ReservationLost()
    assert schedd.submit().cluster == 2
