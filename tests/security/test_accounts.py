"""Each user's jobs run under an account of their own, which they cannot choose."""

import os
import pwd
import re
from pathlib import Path

import pytest

from kuntur_bus.errors import NoAnswerError
from kuntur_pool import accounts
from kuntur_pool.accounts import AccountError, AccountRules, find_account
from kuntur_proto.commands import ClusterReserved, ReserveCluster
from kuntur_proto.users import User
from kuntur_startd.watchdog import SPARE_EXECUTE
from tests.security.conftest import LOCAL, SCHEDD, ask, shared_pool
from tests.waiting import eventually


def test_assigned_account_has_its_own_uid_and_group_and_scratch_for_a_home(ann, bob):
    assert ann.uid != bob.uid
    said = ann.sh('id -u; id -G; test "$HOME" = "$TMPDIR" && echo scratch')
    assert said.split() == [str(ann.uid), str(ann.uid), "scratch"]


def test_local_account_runs_the_job_and_owns_its_files(local):
    local.kuntur("wait", local.queue("id -u", "output = uid\nlog = uid.log"))
    assert int((local.work / "uid").read_text()) == local.uid
    assert (local.work / "uid").stat().st_uid == local.uid


def test_root_is_root_in_the_home_and_not_on_a_node(site):
    (private := site.work / "private").mkdir(0o700)
    (private / "in").write_text("root's\n")
    node = site.spawn(
        "serve",
        "startd",
        env=site.environ
        | {"KUNTUR_POOL": str(site.node("near")), "_CONDOR_START": 'TARGET.Owner == "root"'},
    )
    for startd, uid in (("honest", 0), ("near", 59_999)):
        settings = f'initialdir = {private}\ninput = in\nrequirements = regexp("@{startd}", Name)'
        site.kuntur("wait", site.queue("id -u; cat", f"{settings}\noutput = {startd}"))
        assert (private / startd).read_text() == f"{uid}\nroot's\n"
    node.terminate()


def test_root_can_give_up_its_own_account(site):
    earlier = site.queue("id -u", 'output = earlier\nrequirements = regexp("@later", Name)')
    try:
        assigned = site.user("root", "--admin", "--account", "assigned")
        assert int(assigned.sh("id -u")) == assigned.uid >= 50_000
        only = {"_CONDOR_START": f"TARGET.ClusterId == {earlier}"}
        startd = site.spawn("serve", "startd", "--name", "later", env=site.environ | only)
        site.kuntur("wait", earlier)
        startd.terminate()
        assert int((site.work / "earlier").read_text()) == 59_999
    finally:
        site.user("root", "--admin", "--account", "local")


def test_pool_in_a_folder_that_only_root_can_enter_runs_the_jobs_of_others(site, ann):
    (private := site.work / "closed").mkdir(0o700)
    site.kuntur("node", "add", "closed", "-o", private)
    own = {"KUNTUR_POOL": str(private), "_CONDOR_START": "TARGET.Closed =?= true"}
    startd = site.spawn("serve", "startd", env=site.environ | own)
    there = 'requirements = regexp("@closed", Name)\n+Closed = true'
    ann.kuntur("wait", ann.queue("pwd", f"output = where\n{there}"))
    scratch = Path((ann.work / "where").read_text().strip())
    assert scratch.is_relative_to(SPARE_EXECUTE)
    startd.kill()
    eventually(lambda: not scratch.parent.exists())


def test_run_works_with_a_local_users_ticket_from_another_account(local):
    assert int(local.kuntur("run", "--", "id", "-u").stdout) == local.uid


def test_uid_is_kept_for_its_user_and_never_given_to_another(site):
    uid = site.user("leaver").uid
    site.kuntur("user", "rm", "leaver")
    assert site.user("newcomer").uid > uid == site.user("leaver").uid


def test_job_cannot_name_its_uid(ann, bob, local):
    for user, uid in ((ann, ann.uid), (local, None)):
        job = user.queue("true", f"+OwnerUid = {bob.uid}\nhold = true")
        assert user.job(job).get("OwnerUid") == uid
        refused = user.kuntur("edit", job, "OwnerUid", bob.uid, check=False)
        assert "cannot be changed" in refused.stderr


def test_ticket_cannot_be_edited_to_another_uid_or_to_an_admin(ann, bob):
    assert ask(ann.ticket, SCHEDD, ReserveCluster("k"), ClusterReserved)
    for claim in ({"uid": bob.uid}, {"uid": None}, {"admin": True}):
        with pytest.raises(NoAnswerError):
            ask(ann.ticket, SCHEDD, ReserveCluster("k"), ClusterReserved, 0.5, **claim)


def test_machine_refuses_uids_that_are_not_the_pools_to_assign(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(accounts, "_rules", AccountRules(range(1000, 70_000)))
    for uid in (0, 1, 999, 70_000):
        with pytest.raises(AccountError, match="ASSIGNED_UID_MIN"):
            find_account(User("ann", uid))
    with pytest.raises(AccountError, match="nobody"):
        find_account(User("ann", 65534))
    monkeypatch.setattr(accounts, "_rules", AccountRules(range(70_000)))
    with pytest.raises(AccountError, match="here it is the account 'daemon'"):
        find_account(User("ann", pwd.getpwnam("daemon").pw_uid))
    assert find_account(User("daemon", 59_000)) == ("daemon", 59_000, 59_000, "/", True)


def test_uid_follows_a_job_through_a_hook_and_a_route_to_another_schedd_and_a_node():
    config = """SCHEDD_NAME = main
        DAEMON_LIST = COLLECTOR NEGOTIATOR SCHEDD JOB_ROUTER
        JOB_ROUTER_HOOK_KEYWORD = K
        K_HOOK_TRANSLATE_JOB = $(LOCAL_DIR)/hook
        JOB_ROUTER_ROUTE_NAMES = away
        JOB_ROUTER_ROUTE_away @=end
          UNIVERSE vanilla
          SET OwnerUid 59999
        @end
        JOB_ROUTER_SCHEDD2_NAME = batch
    """
    hook = '#!/bin/sh\nsed 1,/^------/d; echo "HookUid = $(id -u)"\n'
    with shared_pool(config, hook=hook) as pool:
        ann = pool.user("ann")
        pool.spawn("serve", "schedd", "--name", "batch")
        pool.spawn("serve", "startd", env=pool.environ | {"KUNTUR_POOL": str(pool.node("far"))})
        job = ann.queue("id -u", "output = uid")
        ann.kuntur("wait", job, "--timeout", 100)
        assert int((ann.work / "uid").read_text()) == ann.uid
        [copy] = eventually(lambda: ann.json("history", "--schedd", "batch"))
        assert (copy["OwnerUid"], copy["HookUid"]) == (ann.uid, ann.uid)


def test_schedd_without_root_serves_everyone_from_its_spool(site, ann, local):
    with site.without_root("schedd", "plain"):
        eventually(lambda: not ann.kuntur("q", "--schedd", "plain", check=False).returncode, 90)
        for user in (ann, local):
            (user.work / "id.sub").write_text("executable = /bin/id\noutput = id\nqueue")
            cluster = user.kuntur("submit", "id.sub", "--schedd", "plain").stdout
            user.kuntur("wait", re.search(r"cluster (\d+)", cluster)[1], "--schedd", "plain")
            assert (user.work / "id").read_text().startswith(f"uid={user.uid}")


def test_startd_without_root_matches_only_the_jobs_of_its_own_account(site, ann, local):
    there = 'requirements = regexp("@humble", Name)'
    with site.without_root("startd", "humble", local.uid):
        job = ann.queue("true", there)
        eventually(lambda: "OnlyOwnJobsWithoutRoot" in ann.kuntur("why", job).stdout, 90)
        local.kuntur("wait", local.queue("true", there))
        assert not ann.job(job).get("NumJobMatches")
        ann.kuntur("rm", job)


def test_router_without_root_routes_everyones_jobs_to_another_schedd():
    config = """SCHEDD_NAME = main
        DAEMON_LIST = COLLECTOR NEGOTIATOR SCHEDD STARTD
        JOB_ROUTER_ROUTE_NAMES = away
        JOB_ROUTER_ROUTE_away = UNIVERSE vanilla
        JOB_ROUTER_SCHEDD2_NAME = batch
        START = TARGET.RoutedBy =!= undefined
    """
    with shared_pool(config) as pool, pool.without_root("job-router", "router"):
        pool.spawn("serve", "schedd", "--name", "batch")
        for user in (pool.user("ann"), pool.user(LOCAL)):
            assert int(user.sh("id -u")) == user.uid
