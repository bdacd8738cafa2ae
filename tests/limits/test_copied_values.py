"""A value that many jobs share in the queue is multiplied in history and in user logs."""

import pytest

from kuntur_pool.appending import text_of
from kuntur_proto.commands import Edited, Submitted
from kuntur_proto.wire import encode
from kuntur_schedd.admission import soundness
from kuntur_schedd.userlog import passages


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(soundness, "MAX_COPIED_BYTES", 100_000)


@pytest.mark.parametrize("name", ["UserLog", "SubmitEventNotes", "SubmitEventUserNotes"])
def test_what_is_logged_counts_once_for_each_job(schedd, name):
    long = {"UserLog": "/log", name: "/" + "x" * 2000}
    assert f"{name} is recorded for each of 51 jobs" in schedd.submit(51, **long).reason
    assert isinstance(schedd.submit(49, **long), Submitted)


def test_an_edit_counts_once_for_each_job(schedd):
    schedd.submit(51, Shared="x" * 2000)
    assert "Data is recorded for each of 51 jobs" in schedd.edit(1, Data="x" * 2000).reason
    assert schedd.values("Data") == [None] * 51
    assert schedd.edit(1, Data="x" * 1900) == Edited(51)


def test_only_the_deputy_spells_out_the_events_of_a_large_cluster(schedd):
    schedd.submit(2000, UserLog="/log")
    (sent,) = passages(schedd.notices(), "queue").values()
    assert len(encode(sent)) < 200
    assert text_of(sent).count(b"Job submitted") == 2000
