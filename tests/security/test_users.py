"""What one user can do to another's jobs and files, and see of them."""

import pytest

from kuntur_bus.errors import RefusedError
from kuntur_classad import AdTable, ClassAd
from kuntur_proto.admin import GetKnobs, KnobValues, Reload, Reloaded
from kuntur_proto.commands import (
    Act,
    Acted,
    Action,
    AdPage,
    ClusterReserved,
    Edit,
    Edited,
    JobPage,
    QueryHistory,
    QueryQueue,
    ReserveCluster,
    Selection,
    Submit,
    Submitted,
)
from kuntur_proto.copies import AllowRouter, Guests
from kuntur_proto.files import Parcel, Stored
from kuntur_proto.jobs import JobId
from kuntur_proto.spool import Download, Fetched, Gone, ListSpool, SpoolPage
from kuntur_proto.subjects import Address, Role
from kuntur_proto.tail import Excerpt, NoSuchRun, Tail
from tests.security.conftest import SCHEDD, SECRET, ask
from tests.waiting import eventually

TOKEN = "a-token-of-anns"


def id_of(job):
    return JobId(*map(int, job.split(".")))


@pytest.fixture(scope="module")
def running(_site):
    ann = _site.users["ann"]
    job = ann.queue("echo private; sleep 600", f"output = out\nenvironment = T={TOKEN}")
    tail = Tail("main", id_of(job), 0)
    startd = Address(Role.STARTD, "honest")
    eventually(lambda: getattr(ask(ann.ticket, startd, tail, Excerpt | NoSuchRun), "data", b""), 90)
    yield id_of(job)
    ann.kuntur("rm", job)


def test_htcondors_commands_say_whose_job_it_is_not(bob, running):
    done = bob.condor("condor_rm", running, check=False)
    assert (done.stderr, done.returncode) == (f"\nPermission denied to remove job {running}\n", 1)
    assert "belongs to ann" in bob.condor("condor_prio", "+1", running).stderr


def test_nobody_submits_as_another(bob):
    def submit(**attributes):
        cluster = ask(bob.ticket, SCHEDD, ReserveCluster(key := str(attributes)), ClusterReserved)
        ad = ClassAd({"Cmd": "/bin/true", "Iwd": "/", "JobStatus": 5} | attributes)
        return ask(
            bob.ticket, SCHEDD, Submit(key, cluster.cluster, AdTable(ad, (), [()])), Submitted
        )

    with pytest.raises(RefusedError, match="bob cannot submit a job whose Owner"):
        submit(owner="ann")
    assert bob.job(submit(User="ann@pool").cluster)["User"].startswith("bob@")


def test_nobody_edits_or_acts_on_the_jobs_of_another(bob, running):
    selections = Selection(jobs=(running,)), Selection(constraint='Owner == "ann"')
    for number, selection in enumerate(selections):
        with pytest.raises(RefusedError, match=r"belongs to ann|no job that you may edit"):
            ask(bob.ticket, SCHEDD, Edit(f"edit{number}", selection, ClassAd({"A": 1})), Edited)
        for action in Action:
            request = Act(f"{action}{number}", action, selection)
            assert not ask(bob.ticket, SCHEDD, request, Acted).changed
    assert bob.job(running)["JobStatus"] == 2


def test_only_an_admin_reloads_or_lets_another_pool_in(bob):
    for request, answer in ((Reload(), Reloaded), (AllowRouter("far", ("ann",)), Guests)):
        with pytest.raises(RefusedError, match="admin"):
            ask(bob.ticket, SCHEDD, request, answer)


def test_knobs_do_not_show_the_environment_of_a_service(bob):
    names = ("POOL_SECRET", "$ENV(POOL_SECRET)", "X:$ENV(POOL_SECRET)", "X) $ENV(POOL_SECRET")
    assert SECRET not in str(ask(bob.ticket, SCHEDD, GetKnobs(names), KnobValues))


def test_only_the_owner_tails_a_job(site, bob, running):
    for user in (bob, site.user("boss", "--admin")):
        with pytest.raises(RefusedError, match="belongs to ann"):
            ask(user.ticket, Address(Role.STARTD, "honest"), Tail("main", running, 0), Excerpt)


def test_only_the_owner_lists_fetches_or_discards_spooled_outputs(ann, bob):
    cluster = id_of(ann.queue("echo private", "output = out")).cluster
    page = eventually(lambda: ask(ann.ticket, SCHEDD, ListSpool(cluster), SpoolPage).outputs, 90)
    run = page[0].run
    assert not ask(bob.ticket, SCHEDD, ListSpool(cluster), SpoolPage).outputs
    for request, answer in (
        (Download(cluster, run, 0), Parcel),
        (Fetched(cluster, (run,)), Stored),
    ):
        with pytest.raises(RefusedError, match="belongs to ann"):
            ask(bob.ticket, SCHEDD, request, answer)
    # Nor by way of a cluster of his own.
    own = id_of(bob.queue("true", "hold = true")).cluster
    assert isinstance(ask(bob.ticket, SCHEDD, Download(own, run, 0), Parcel | Gone), Gone)
    ask(bob.ticket, SCHEDD, Fetched(own, (run,)), Stored)
    assert b"private" in ask(ann.ticket, SCHEDD, Download(cluster, run, 0), Parcel).pieces[0].data


def test_environment_is_hidden_from_other_users_also_from_their_constraints(site, ann, bob):
    job = ann.queue("true", "hold = true\nenvironment = T=1")
    ann.kuntur("edit", job, "Environment", f'"T={TOKEN}"')
    guess = Selection(jobs=(id_of(job),), constraint=f'regexp("{TOKEN}", Environment)')

    def sees(user, kind):
        every = ask(user.ticket, SCHEDD, kind(Selection(jobs=(id_of(job),))), AdPage | JobPage).ads
        guessed = ask(user.ticket, SCHEDD, kind(guess), AdPage | JobPage).ads
        return len(every), "Environment" in every[0], len(guessed)

    assert (sees(ann, QueryQueue), sees(bob, QueryQueue)) == ((1, True, 1), (1, False, 0))
    [problem] = ask(bob.ticket, SCHEDD, Act("guess", Action.HOLD, guess), Acted).problems
    assert "does not meet the constraint" in problem
    ann.kuntur("rm", job)
    assert (sees(ann, QueryHistory), sees(bob, QueryHistory)) == ((1, True, 1), (1, False, 0))
    assert TOKEN in site.job(job)["Environment"]
    events = bob.kuntur("events", "--since", "start", "--job", job, "--json").stdout
    assert "Environment" in events
    assert TOKEN not in events
