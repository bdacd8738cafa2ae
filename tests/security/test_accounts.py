"""Each user's jobs run under an account of their own, which they cannot choose."""

import os
import pwd
import subprocess
import sys

import pytest

from kuntur_bus.errors import NoAnswerError
from kuntur_pool import accounts
from kuntur_pool.accounts import AccountError, AccountRules, find_account
from kuntur_proto.commands import ClusterReserved, ReserveCluster
from kuntur_proto.users import User
from tests.security.conftest import SCHEDD, ask, shared_pool
from tests.waiting import eventually


def test_assigned_account_has_its_own_uid_and_group_and_scratch_for_a_home(ann, bob):
    assert ann.uid != bob.uid
    said = ann.sh('id -u; id -G; test "$HOME" = "$TMPDIR" && echo scratch')
    assert said.split() == [str(ann.uid), str(ann.uid), "scratch"]


def test_local_account_runs_the_job_and_owns_its_files(local):
    local.kuntur("wait", local.queue("id -u", "output = uid\nlog = uid.log"))
    assert int((local.work / "uid").read_text()) == local.uid
    assert (local.work / "uid").stat().st_uid == local.uid


def test_root_has_an_assigned_account_once_the_pool_has_other_users(site):
    assert int(site.sh("id -u")) == site.uid_of("root") >= 50_000


def test_root_cannot_go_back_to_its_own_account(site):
    ticket = site.user("root", "--admin", "--account", "local").ticket
    ticket.write_text(ticket.read_text().replace(f'"uid": {site.uid_of("root")}', '"uid": null'))
    site.environ["KUNTUR_POOL"], home = str(ticket), site.environ["KUNTUR_POOL"]
    try:
        assert "only in root's personal pool" in site.held(site.queue("id -u"))
    finally:
        site.environ["KUNTUR_POOL"] = home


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
    assert find_account(User("daemon", 59_999)) == ("daemon", 59_999, 59_999, "/", True)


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
    home = site.work / "unprivileged"
    home.mkdir()
    site.kuntur("node", "add", "plain", "--service", "schedd", "-o", home, "--owner", "900")
    os.chown(home, 900, 900)
    # It may read this Python wherever that is installed, and has no other privilege.
    rights = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    command = ["setpriv", "--reuid=900", "--regid=900", "--clear-groups", *rights]
    command += [sys.executable, "-m", "kuntur_cli", "serve", "schedd"]
    with subprocess.Popen(command, env=site.environ | {"KUNTUR_POOL": str(home)}) as schedd:
        try:
            eventually(lambda: not ann.kuntur("q", "--schedd", "plain", check=False).returncode, 90)
            for user in (ann, local):
                ran = user.kuntur("run", "--schedd", "plain", "--", "id", "-u")
                assert int(ran.stdout) == user.uid
        finally:
            schedd.terminate()
