"""A client that has submitted before guesses its next cluster, and nobody can tell."""

from pathlib import Path

import pytest

import kuntur
from kuntur import precedent
from kuntur.link import Link

HELD = {"executable": "/bin/true", "arguments": kuntur.Raw("$(Cluster)"), "hold": True}


@pytest.fixture
def asked(monkeypatch):
    names, ask = [], Link.ask

    def noting(link, to, message, *args, **options):
        names.append(type(message).__name__)
        return ask(link, to, message, *args, **options)

    monkeypatch.setattr(Link, "ask", noting)
    return names


@pytest.fixture
def last(client):
    """The id of the client's first cluster."""
    first = client.submit(**HELD).id
    yield first
    client.act("remove", constraint=f"ClusterId >= {first}")


def test_a_further_submission_is_one_request_while_the_sample_is_recent(
    client, last, asked, monkeypatch
):
    assert [client.submit(**HELD).id for _ in range(2)] == [last + 1, last + 2]
    assert asked == ["Submit", "Submit"]
    monkeypatch.setattr(precedent, "_SAMPLE_LASTS_S", 0)
    client.submit(**HELD)
    assert "QueryAds" in asked


def test_clusters_are_numbered_in_order_when_clients_take_turns(client, last, asked):
    with kuntur.SyncClient() as other:
        clusters = [who.submit(**HELD) for who in (other, client, other, client, other, client)]
        assert [cluster.id for cluster in clusters] == list(range(last + 1, last + 7))
        assert all(cluster.jobs()[0]["Args"] == str(cluster.id) for cluster in clusters)
    assert asked.count("Submit") == 6 + 2  # Each guesses wrong once.


def test_a_wrong_guess_is_not_blamed_on_the_user(client, last):
    with kuntur.SyncClient() as other:
        other.submit(**HELD)
    Path(str(last + 2)).mkdir()
    assert client.submit(**HELD, initialdir=kuntur.Raw("$(Cluster)")).id == last + 2


def test_mistakes_are_still_caught_and_leave_no_gap(client, last):
    with pytest.warns(kuntur.SubmitWarning, match="the most that any machine has is 4"):
        client.submit(**HELD, request_cpus=5)
    with pytest.raises(kuntur.InputError, match="cannot write the log"):
        client.submit(**HELD, log="nowhere/log")
    assert client.submit(**HELD).id == last + 2
