"""`why` may reach the negotiator before the job does."""

import kuntur
from kuntur import why


def test_it_asks_again_until_the_negotiator_has_heard(pool, monkeypatch):
    cluster = pool.submit("executable = /bin/true\nrequest_memory = 8GB\nqueue\n")
    question, early = why.ExplainShape, [2**40, 2**40]

    def overtaking(schedd, shape, machine):
        return question(schedd, early.pop() if early else shape, machine)

    monkeypatch.setattr(why, "ExplainShape", overtaking)
    with kuntur.SyncClient(pool.directory.path) as client:
        assert "Memory >= 8192" in client.why(f"{cluster}.0").summary
    assert early == []
