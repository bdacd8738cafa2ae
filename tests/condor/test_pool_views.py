"""The layouts of condor_status and condor_userprio, and the commands that need no running pool."""

import re
import time

import pytest

from kuntur_classad import ClassAd, format_ads, parse_ads
from kuntur_cli.condor.userprio_table import priority_table
from tests.pool_fixture import Pool

CONFIG = """\
B = 3
A = $(B) x
EMPTY =
STARTD.B = 4
JOB_ROUTER_ROUTE_Analysis @=end
  UNIVERSE VANILLA
  REQUIREMENTS Owner == "alice"
  MaxIdleJobs = 2
  SET Foo 1
@end
JOB_ROUTER_ROUTE_NAMES = Analysis
"""
JOBS = 'Owner = "alice"\nClusterId = 1\nProcId = 0\n\nOwner = "carl"\nClusterId = 2\nProcId = 0\n'
NOW = 1798198605
TOTALS = """
               Total Owner Claimed Unclaimed Matched Preempting  Drain Backfill BkIdle

  X86_64/LINUX     3     0       2         1       0          0      0        0      0

         Total     3     0       2         1       0          0      0        0      0
"""


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    return Pool(tmp_path_factory.mktemp("stopped"), CONFIG)


@pytest.fixture
def status(stopped, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW)
    host = {"Machine": "node1.example"}
    slot = dict(host, MyType="Machine", OpSys="LINUX", Arch="X86_64", OpSysAndVer="Debian13")
    slot |= {
        "EnteredCurrentActivity": NOW - 9,
        "LoadAvg": 0.0,
        "TotalLoadAvg": 3.07,
        "TotalCpus": 8,
    }
    busy = dict(slot, State="Claimed", Activity="Busy", Memory=256, Cpus=1, DynamicSlot=True)
    free = dict(slot, State="Unclaimed", Activity="Idle", Memory=15616, Cpus=5, NumDynamicSlots=2)
    free |= {"TotalSlotCpus": 8, "TotalSlotMemory": 16384, "RecentJobStarts": 5}
    alice, jobs = dict(host, Name="alice@node1.example"), {"Running": 3, "Idle": 2, "Held": 1}
    ads = [
        dict(busy, Name="slot1_10@node1.example"),
        dict(busy, Name="slot1_9@node1.example"),
        dict(free, Name="slot1@node1.example"),
        dict(alice, MyType="Scheduler", **{f"Total{k}Jobs": n for k, n in jobs.items()}),
        dict(alice, MyType="Submitter", **{f"{k}Jobs": n for k, n in jobs.items()}),
    ]
    text = format_ads(map(ClassAd, ads), "long")
    return lambda *args: stopped.condor("condor_status", "-ads", "-", *args, input=text).stdout


def test_slots_are_listed_as_htcondor_lists_them(status):
    assert status() == (
        "Name                   OpSys      Arch   State     Activity LoadAv Mem    ActvtyTime\n\n"
        "slot1@node1.example    LINUX      X86_64 Unclaimed Idle      0.000 15616  0+00:00:09\n"
        "slot1_9@node1.example  LINUX      X86_64 Claimed   Busy      0.000   256  0+00:00:09\n"
        "slot1_10@node1.example LINUX      X86_64 Claimed   Busy      0.000   256  0+00:00:09\n"
        + TOTALS
    )
    assert status("-total") == TOTALS
    assert status("-const", "false") == ""


def test_compact_rolls_dynamic_slots_up(status):
    assert status("-compact") == (
        "Machine       Platform     Slots Cpus Gpus  TotalGb FreCpu  FreeGb  CpuLoad ST Jobs/Min"
        " MaxSlotGb\n\n"
        "node1.example x64/Debian13    2     8    0    16.00      5    15.25    0.38 **     0.25"
        "      0.25\n" + TOTALS.replace("X86_64/LINUX", "x64/Debian13")
    )


def test_schedds_and_submitters_have_their_own_totals(status):
    table = (
        "Name                Machine       RunningJobs   IdleJobs   HeldJobs\n\n"
        "alice@node1.example node1.example           3          2          1\n\n"
    )
    assert status("-schedd") == table + (
        "                TotalRunningJobs      TotalIdleJobs      TotalHeldJobs\n\n"
        "              \n"
        "         Total                 3                  2                  1\n"
    )
    assert status("-submitters") == table + (
        "                   RunningJobs   IdleJobs   HeldJobs\n\n"
        "alice@node1.example          3          2          1\n\n"
        "              Total          3          2          1\n"
    )


@pytest.mark.parametrize(
    ("options", "slots"),
    [
        ("-avail", "slot1"),
        ("-claimed", "slot1_9 slot1_10"),
        ("-slot -run", "slot1_9 slot1_10"),
        ("-compact", "slot1"),
        ("-sort Memory -limit 2", "slot1_9 slot1_10"),
        ("node1", "slot1 slot1_9 slot1_10"),
        ("slot1_9@node1.example", "slot1_9"),
        ("node2", ""),
    ],
)
def test_options_select_and_order_slots(status, options, slots):
    names = status(*options.split(), "-af", "Name")
    assert names.replace("@node1.example", "").split() == slots.split()


def test_priorities_are_laid_out_as_in_htcondor():
    alice = ClassAd({"Name": "alice@node1.example", "Priority": 500.36, "PriorityFactor": 1000.0})
    alice.update(WeightedResourcesUsed=3, WeightedAccumulatedUsage=40, LastUsageTime=NOW)
    assert priority_table(["most"], [alice], [alice], NOW - 86400, NOW).split("\n")[1:] == [
        "                     Effective   Priority  Wghted Total Usage  Time Since Submitter",
        "User Name             Priority    Factor   In Use (wghted-hrs) Last Usage  Ceiling ",
        "------------------- ------------ --------- ------ ------------ ---------- ---------",
        "alice@node1.example       500.36   1000.00      3         0.01      <now>          ",
        "------------------- ------------ --------- ------ ------------ ---------- ---------",
        "Number of users: 1                              3         0.01    1+00:00          ",
    ]


def test_version_can_be_parsed_and_names_kuntur(stopped):
    text = stopped.condor("condor_version").stdout
    assert re.fullmatch(r"\$CondorVersion: 25\.\d+\.\d+ [-\d]+ .*Kuntur \$\n\$Cond.* \$\n", text)


@pytest.mark.parametrize(
    ("options", "printed"),
    [
        ("A b", "3 x\n3\n"),
        ("-raw A", "$(B) x\n"),
        ("-subsystem startd A", "4 x\n"),
        ("-macro $(A)y", "3 xy\n"),
        ("-v A", "A = 3 x\n # at: FILE, line 2\n # raw: A = $(B) x\n\n"),
        ("-v MINUTE", "MINUTE = 60\n # at: <Default>\n # raw: MINUTE = 60\n\n"),
    ],
)
def test_config_val_prints_knobs(stopped, options, printed):
    file = str(stopped.directory.config_folder / "50-test.conf")
    done = stopped.condor("condor_config_val", *options.split())
    assert done.stdout == printed.replace("FILE", file)


@pytest.mark.parametrize("name", ["NO_SUCH_KNOB", "EMPTY"])
def test_config_val_goes_on_after_a_knob_without_value(stopped, name):
    done = stopped.condor("condor_config_val", name, "B", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (1, "3\n", f"Not defined: {name}\n")


def test_config_val_lists_knobs_files_and_templates(stopped):
    def printed(*args):
        return stopped.condor("condor_config_val", *args).stdout

    assert "match ^a$:\nA = $(B) x\n# Contributing" in printed("-dump", "^a$")
    assert printed("-config").endswith("/50-test.conf\n")
    assert printed("use", "policy:always_run_jobs").startswith("use POLICY:ALWAYS_RUN_JOBS is\n\t")
    assert printed("use", "role").startswith("use ROLE accepts\n  CentralManager\n")


def test_router_info_prints_routes_and_tries_them(stopped):
    routes = stopped.condor("condor_job_router_info", "-config").stdout
    assert routes.startswith('\n\nRoute 1\nName         : "Analysis"\nSource       : Analysis\n')
    assert routes.endswith("\tMaxIdleJobs = 2\n\tSET Foo 1\n\n")
    done = stopped.condor("condor_job_router_info", "-route-jobs", "out", "-job", "-", input=JOBS)
    assert "Found candidate job src=1,0,route=Analysis\n" in done.stdout
    assert 'is not true, with Owner = "carl"' in done.stdout
    (copy,) = parse_ads((stopped.work / "out").read_text())
    assert (copy["Owner"], copy["Foo"]) == ("alice", 1)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("condor_status -schedd -avail", "-avail and -schedd conflict"),
        ("condor_status -absent", "lacks -absent"),
        ("condor_status -pool cm.example.org", "give its directory"),
        ("condor_userprio -setfactor alice 5", "full name"),
        ("condor_userprio -setfactor a@b nan", "a priority factor is a number from 1"),
        ("condor_config_val -dump (", "no regular expression"),
        ("condor_config_val -set A=1", "lacks -set"),
        ("condor_advertise UPDATE_SCHEDD_AD", "lacks UPDATE_SCHEDD_AD"),
        ("condor_advertise INVALIDATE_STARTD_ADS", "which sites"),
        ("condor_drain", "one target machine"),
    ],
)
def test_mistakes_are_refused(stopped, line, words):
    done = stopped.condor(*line.split(), check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr
