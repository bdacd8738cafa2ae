"""Slots, devices, scripts and `$$()` with real services, and the execute points of real sites."""

import os
import pwd
import re
import signal
import tempfile
from pathlib import Path

import pytest

from tests.pool_fixture import ROOT
from tests.services.jobs import HELD, gated, kill, logged, open_gate, script
from tests.slots.test_cron import is_gone
from tests.waiting import eventually

FIELD = ROOT.parent / "shared/field/config"
ALL_SERVICES = "DAEMON_LIST = COLLECTOR NEGOTIATOR SCHEDD STARTD\n"


def reconfigure(pool, text):
    (pool.directory.config_folder / "60-more.conf").write_text(text)
    return pool.kuntur("config", "reload")


def test_manuals_machine_hands_out_its_slots_and_devices(make_pool):
    examples = re.findall(r"```conf\n(.*?)```", (ROOT / "docs/slots.md").read_text(), re.DOTALL)
    assert len(examples) > 2
    pool = make_pool("".join(examples))
    eventually(lambda: all(s.get("Healthy") for s in pool.json("status")))
    assert "3 slots on 1 machine: 4 of 4 CPUs free" in pool.kuntur("status").stdout
    assert pool.kuntur("who").stdout == "No jobs.\n"

    wait = f"until [ -e {pool.work}/go ]; do sleep 0.05; done"
    script(pool, "job", f'echo "$CUDA_VISIBLE_DEVICES $*"; head -c 300000 /dev/zero > f; {wait}')
    pool.submit(
        "executable = job\nshould_transfer_files = YES\nrequest_disk = 1000KB\nrequest_gpus = 1\n"
        'require_gpus = Id != "CUDA0"\narguments = $$(Rack) $$([TARGET.GPUs + ProcId])\n'
        'output = out.$$(Site:here).$(Process)\n+Team = "red"\nlog = log\nqueue 3\n'
    )
    eventually(lambda: [s.get("DiskUsage", 0) > 290 for s in pool.json("who")] == [True] * 2)
    shown = pool.json("who", "--attributes", "AssignedGPUs,Team,RequestDisk,Disk")
    assert [slot.pop("AssignedGPUs") for slot in shown] == ["CUDA1", "CUDA2"]
    assert shown == [{"Team": "red", "RequestDisk": 1000, "Disk": 1024}] * 2
    assert re.search(r"1\.0 .* 1000K +[0-9]{3}K +1M +CUDA1", pool.kuntur("who").stdout)

    # The one GPU that would do is busy, which is no reason to warn; that none would do, is.
    (pool.work / "more.sub").write_text("executable = job\nrequest_gpus = 1\nhold = true\nqueue")
    assert pool.kuntur("submit", "more.sub", 'require_gpus=Id == "CUDA1"').stderr == ""
    warning = pool.kuntur("submit", "more.sub", 'require_gpus=Id == "CUDA9"').stderr
    assert "no machine in this pool meets" in warning
    assert "no machine has" not in warning

    kill(pool, "schedd")
    open_gate(pool)
    pool.kuntur("wait", 1)
    said = [(pool.work / f"out.here.{proc}").read_text().split() for proc in range(3)]
    assert said[:2] == [["1", "r7", "1"], ["2", "r7", "2"]]
    assert said[2] in (["1", "r7", "3"], ["2", "r7", "3"])
    (first,) = pool.json("history", "1.0")
    assert (first["MATCH_Rack"], first["MATCH_EXP_Args"]) == ("r7", "r7 1")
    assert (first["AssignedGPUs"], first["GPUsProvisioned"]) == ("CUDA1", 1)
    ending = logged(pool.work / "log")[-1]
    assert (ending["RequestGPUs"], ending["GPUs"]) == (1, 1)

    asked = "echo \"$CUDA_VISIBLE_DEVICES $_CONDOR_SLOT\" '$$(Rack)'"
    done = pool.kuntur("run", "--requirements", "SlotID == 2", "--", "sh", "-c", asked)
    assert done.stdout == "10000 slot2 $$(Rack)\n"

    cluster = pool.submit("executable = /bin/true\narguments = $$(Site)\nqueue 3")
    eventually(lambda: [job["JobStatus"] for job in pool.json("q", cluster)] == [HELD] * 3)
    assert "Cannot expand $$ expression (Site)" in pool.json("q", cluster)[0]["HoldReason"]

    done = reconfigure(pool, "STARTD_CRON_JOBLIST =\nNUM_SLOTS_TYPE_2 = 1")
    assert "at the next start" in done.stdout + done.stderr
    eventually(lambda: [s.get("Healthy") for s in pool.json("status")] == [None] * 3)


def test_why_names_the_knob_that_shrinks_a_slot_and_scripts_die_with_the_startd(make_pool, program):
    watch = program("watch", 'echo $$ > "$0.new"; mv "$0.new" "$0.pid"; exec sleep 600')
    pool = make_pool(
        "MODIFY_REQUEST_EXPR_REQUESTDISK = RequestDisk / 8\n"
        f"use FEATURE : StartdCronContinuous(W, {watch})"
    )
    cluster = gated(pool, "requirements = true")
    named = r"MODIFY_REQUEST_EXPR_REQUESTDISK\s+\(\S*50-test.conf:1\)"
    eventually(lambda: re.search(named, pool.kuntur("why", f"{cluster}.0").stdout))
    first = eventually(lambda: list(watch.parent.glob("watch.pid")))[0].rename(pool.work / "pid")
    os.kill(pool.pid("startd"), signal.SIGKILL)
    eventually(lambda: is_gone(first))


def test_startd_that_nobody_claims_leaves_for_good(make_pool):
    pool = make_pool()
    gated(pool)
    eventually(lambda: pool.json("who"))
    reconfigure(pool, "STARTD_NOCLAIM_SHUTDOWN = 1")
    open_gate(pool)
    log = pool.directory.log_file("supervisor")
    eventually(lambda: "startd has finished, and is not restarted" in log.read_text())
    assert [job["ExitCode"] for job in pool.json("history")] == [0]
    eventually(lambda: pool.json("status") == [])
    assert "\nstartd" not in pool.kuntur("ps").stdout


def test_pool_ends_with_a_startd_that_was_its_only_service(make_pool):
    pool = make_pool("DAEMON_LIST = MASTER STARTD\nSTARTD_NOCLAIM_SHUTDOWN = 1")
    eventually(lambda: pool.directory.roster().supervisor is None)
    assert not pool.directory.roster().members


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run jobs as another account")
def test_slots_account_runs_the_job_and_the_owner_gets_its_output(make_pool):
    with tempfile.TemporaryDirectory() as execute:
        Path(execute).chmod(0o755)
        pool = make_pool(f"SLOT1_USER = nobody\nEXECUTE = {execute}")
        pool.submit(
            "executable = /usr/bin/id\narguments = -u\n"
            "should_transfer_files = YES\noutput = out\nqueue"
        )
        pool.kuntur("wait", 1)
        pool.close()
    assert int((pool.work / "out").read_text()) == pwd.getpwnam("nobody").pw_uid
    assert (pool.work / "out").stat().st_uid == 0


# For each file: why it is refused by itself, if it is; what its site's scripts add; and what the
# slot then shows.
PILOTS = "".join(
    f"{party}_Rank = 1\n"
    for party in ("GLIDEIN", "GLIDEIN_Entry", "GLIDECLIENT", "GLIDECLIENT_Group")
)
EXECUTE_POINTS = {
    "ep-glideinwms-pilot.conf": (
        r":127: error: in RANK: \$\(GLIDEIN_Rank\) is not set",
        f"{PILOTS}WORK_DIR = $(LOCAL_DIR)",
        ("IS_GLIDEIN", "true"),
    ),
    "ep-icecube-glidein.conf": (None, "", ("IS_GLIDEIN", "true")),
    "ep-k8s-matching-policy.conf": (None, "", ("Start", "true")),
    "ep-k8s-slot.conf": (
        r":7: error: SLOT1_USER names htcuser, but there is no account 'htcuser'",
        "SLOT1_USER =",
        ("Start", "true"),
    ),
    "ep-k8s-start-policy.conf": (
        r":10: error: in START: \$\(PROVISIONING_START\) is not set",
        "PROVISIONING_START = true\nMATCHING_START = Cpus > 9",
        ("Start", "false"),
    ),
}


@pytest.mark.skipif(not FIELD.is_dir(), reason="the field files are absent")
@pytest.mark.parametrize("name", sorted(path.name for path in FIELD.glob("ep-*")))
def test_field_file_starts_a_startd_or_does_once_the_stated_reason_is_mended(make_pool, name):
    reason, cure, (attribute, value) = EXECUTE_POINTS[name]
    pool = make_pool(up=False)
    last = pool.directory.config_folder / "zz.conf"
    last.write_text(ALL_SERVICES)
    up = ("up", "--detach", "--config", FIELD / name)
    if reason:
        done = pool.kuntur(*up, check=False)
        assert done.returncode != 0
        assert re.search(re.escape(name) + reason, done.stderr)
        last.write_text(ALL_SERVICES + cure)
    pool.kuntur(*up)
    shown = [attribute, value]
    eventually(lambda: pool.kuntur("status", "--attributes", attribute).stdout.split() == shown)
