"""The commands for machines, shares and configuration, on a running pool."""

from pathlib import Path

import pytest

from kuntur.htcondor import Collector, DaemonType
from tests.pool_fixture import Pool
from tests.waiting import eventually

SITES = 'Name = "a"\nRequirements = true\nGlueCEStateTotalCPUs = 80\n\nName = "b"\nRank = 1\n'


@pytest.fixture(scope="module")
def busy(tmp_path_factory, nats_program):
    pool = Pool(tmp_path_factory.mktemp("busy"), "STARTD_NAME = node1.example\nTeam = 1 + 2\n")
    try:
        pool.up().submit("executable = /bin/sleep\narguments = 600\nrequest_disk = 1MB\nqueue")
        yield pool
    finally:
        pool.close()


def printed(pool, line, **options):
    return pool.condor(*line.split(), **options).stdout


def test_a_running_job_shows_in_every_listing(busy):
    eventually(lambda: printed(busy, "condor_who -af JobId RequestDisk") == "1.0 1024\n")
    eventually(lambda: printed(busy, "condor_who -af JobPid") != "undefined\n")
    pid, *program = printed(busy, "condor_who").split("\n")[2].split()[5:]
    assert program == ["/bin/sleep", "600"]
    assert Path(f"/proc/{pid}/cmdline").read_text().endswith("\x00600\x00")
    assert 'JobId = "1.0"\n' in printed(busy, "condor_who -l")
    eventually(lambda: printed(busy, "condor_status -submitters -af RunningJobs") == "1\n")
    assert printed(busy, "condor_status -schedd -af TotalJobAds NumUsers") == "1 1\n"
    user = printed(busy, "condor_status -claimed -af RemoteOwner").strip()
    assert printed(busy, "condor_status -submitters -af Name") == f"{user}\n"
    eventually(lambda: f"\n{user} " in printed(busy, "condor_userprio"))
    assert printed(busy, f"condor_userprio -getreslist {user}").endswith("Used: 1\n")


def test_every_daemon_has_an_ad_with_the_version(busy):
    version = printed(busy, "condor_version").split("\n")[0]
    for kind in ("slot", "startd", "schedd", "master", "collector", "negotiator"):
        assert printed(busy, f"condor_status -{kind} -limit 1 -af CondorVersion") == f"{version}\n"
        assert printed(busy, f"condor_status -{kind}").startswith("Name")


def test_sites_come_are_shown_apart_and_go(busy):
    lone = busy.condor("condor_advertise", "UPDATE_STARTD_AD", input=SITES, check=False)
    assert lone.returncode == 1
    assert "add -multiple" in lone.stderr
    sent = printed(busy, "condor_advertise -tcp -multiple UPDATE_STARTD_AD", input=SITES)
    assert sent == "Sent 2 of 2 ads to 127.0.0.1.\n"
    slots, sites = printed(busy, "condor_status").split("\nSITE ")
    assert "undefined" not in slots
    assert sites.endswith("2 sites: 0 of 80 CPUs free\n")
    assert "SITE" not in printed(busy, "condor_status -total")
    assert printed(busy, "condor_status -af Name").split()[-2:] == ["a", "b"]
    located = Collector(busy.directory.path).locateAll(DaemonType.Startd)
    assert {ad["Name"][:5] for ad in located} == {"slot1"}
    printed(busy, "condor_advertise INVALIDATE_STARTD_ADS", input="Requirements = Rank == 1")
    assert printed(busy, "condor_status a b -af Name") == "a\n"
    printed(busy, "condor_advertise INVALIDATE_STARTD_ADS", input='Name = "a"')
    assert printed(busy, "condor_status a b -af Name") == ""


def test_priorities_are_set_and_forgotten(busy):
    said = printed(busy, "condor_userprio -setfactor b@x 500")
    assert said == "The priority factor of b@x was set to 500.000000\n"
    printed(busy, "condor_userprio -setceiling b@x 20 -setprio b@x 7")
    values = "condor_userprio b@x -af PriorityFactor Ceiling round(RealPriority)"
    assert printed(busy, values) == "500.0 20.0 7\n"
    assert "b@x" not in printed(busy, "condor_userprio")
    assert "b@x" in printed(busy, "condor_userprio -allusers")
    printed(busy, "condor_userprio -delete b@x")
    assert printed(busy, values) == "1000.0 undefined 0\n"


def test_a_service_keeps_its_knobs_until_a_sound_reconfig(busy):
    file = busy.directory.config_folder / "60-more.conf"
    file.write_text("Team = 2 + 2\nSTART = (\n")
    refused = busy.condor("condor_reconfig", check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "60-more.conf:2" in refused.stderr
    file.write_text("Team = 2 + 2\n")
    sent = printed(busy, "condor_reconfig -startd node1.example")
    assert sent == 'Sent "Reconfig" command to startd node1.example\n'
    assert printed(busy, "condor_config_val -startd -evaluate Team") == "4\n"
    assert printed(busy, "condor_config_val -schedd Team") == "1 + 2\n"


def test_a_machine_is_drained_only_if_it_passes_the_check(make_pool):
    pool = make_pool("STARTD_NAME = node1.example\n")
    refused = pool.condor("condor_drain", "-check", "Cpus > 100", "node1", check=False)
    assert "Cpus > 100 is not true of slot1@node1.example" in refused.stderr
    assert printed(pool, "condor_status -af State") == "Unclaimed\n"
    printed(pool, "condor_drain -fast -check Cpus>1 -reason disk slot1@node1.example")
    eventually(lambda: printed(pool, "condor_status -af State") == "Drained\n")
    assert "disk" in printed(pool, "condor_status -af DrainReason")
    printed(pool, "condor_drain -cancel node1")
    eventually(lambda: printed(pool, "condor_status -af State") == "Unclaimed\n")
