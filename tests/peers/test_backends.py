"""Grid jobs at a real HTCondor pool and a real Slurm cluster.

Each test has its jobs at both at once, and most have several cases in one cluster, for speed.
"""

import json
import random

import pytest

from kuntur_classad import parse_ads
from kuntur_jobspec.arguments import quote_arguments, quote_environment
from kuntur_proto.jobs import HoldCode, JobStatus
from tests.peers.conftest import CONDOR, POOL, SLURM
from tests.waiting import eventually

pytestmark = pytest.mark.timeout(900)  # the first test may have to build the image

SITES = {"condor": CONDOR, "slurm": SLURM}
RUNNING, HELD = JobStatus.RUNNING, JobStatus.HELD
AWKWARD = ["a b", "", "it's", '"', "`id`", "$HOME", "*", "; exit 9", "-n", "é", "\\", "#x"]


def at_both(peers, script, lines="", count=1):
    """A cluster for each site. `$(site)` is its short name."""
    peers.write("job.sh", f"#!/bin/sh\n{script}\n")
    head = "universe = grid\nexecutable = job.sh\n"
    return {
        site: peers.submit(f"{head}site = {site}\ngrid_resource = {words}\n{lines}\nqueue {count}")
        for site, words in SITES.items()
    }


def written(text):
    return '"' + text.replace('"', '""') + '"'


def surveyed(peers, words):
    (ad,) = parse_ads(peers.run("kuntur", "site", "advertise", "--print", words))
    names = "TotalCPUs", "FreeCPUs", "RunningJobs", "WaitingJobs"
    return [ad[f"GlueCEState{name}"] for name in names]


def test_files_and_text_go_there_and_back_unchanged(peers):
    data = random.Random(1).randbytes(1_200_000)
    peers.write("data/odd, $(name) '.bin", data)
    peers.write("in.txt", "from stdin\n")
    peers.write("same", "untouched\n")
    peers.write("changed", "old\n")
    script = """
        printf '[%s]\\n' "$@" "$ODD"; cat; echo oops >&2
        cp data/odd* "copy, of '\\$it'"; echo new >changed; mkdir ignored"""
    lines = f"""
        arguments = {written(quote_arguments(AWKWARD))}
        environment = {written(quote_environment({"ODD": " ".join(AWKWARD)}))}
        initialdir = $(site)
        input = ../in.txt
        transfer_input_files = ../data, ../same, ../changed
        output = out
        error = err"""
    for site in SITES:
        (peers.work / site).mkdir()
        (peers.work / site).chmod(0o777)
    for site, cluster in at_both(peers, script, lines).items():
        (job,) = peers.finished(cluster)
        assert (job["ExitCode"], job["NumJobStarts"]) == (0, 1)
        back = {path.name: path.read_bytes() for path in (peers.work / site).iterdir()}
        echoed = "".join(f"[{word}]\n" for word in (*AWKWARD, " ".join(AWKWARD)))
        assert back.pop("copy, of '$it'") == data
        assert back == {
            "out": f"{echoed}from stdin\n".encode(),
            "err": b"oops\n",
            "changed": b"new\n",
        }
    eventually(lambda: not peers.leftovers())


def test_failures_come_back_as_what_they_are(peers):
    script = """
        echo "case $1"; [ $1 = 3 ] || { mkdir -p made/deep; echo $1 >made/deep/$1; }
        case $1 in 0) exit 3;; 1) exit 137;; 2) kill -KILL $$;; esac"""
    lines = """
        arguments = $(Process)
        transfer_output_files = made
        transfer_output_remaps = "made = $(site)$(Process)"
        output = $(site).$(Process)
        queue 4
        batch_queue = closed
        queue
        batch_queue =
        transfer_executable = false
        executable = /no/such/program"""
    for site, cluster in at_both(peers, script, lines).items():
        missing, refused, unstartable = peers.when(cluster, HELD, HELD, HELD)
        ends = [(j.get("ExitCode"), j.get("ExitSignal")) for j in peers.jobs(cluster, "history")]
        assert ends == [(3, None), (137, None), (None, 9)]
        assert peers.read(f"{site}0/deep/0") == "0\n"
        assert missing["HoldReasonCode"] == HoldCode.TRANSFER_OUTPUT_ERROR
        assert "'made'" in missing["HoldReason"]
        assert peers.read(f"{site}.3") == "case 3\n"
        words = {"condor": "that queue is closed", "slurm": "invalid partition specified: closed"}
        assert words[site] in refused["HoldReason"]
        assert "there is no program '/no/such/program'" in unstartable["HoldReason"]
        peers.run("kuntur", "rm", cluster)
    eventually(lambda: not peers.leftovers())


def test_requests_reach_the_site_and_hold_and_rm_end_the_copy(peers):
    lines = """
        request_cpus = 2
        request_memory = 300
        batch_runtime = 601
        batch_queue = short
        batch_extra_submit_args = --comment 'two words'
        +Colour = "$(DOLLAR)(red) \\"x\\""
        +remote_Shade = 3"""
    clusters = at_both(peers, "exec sleep 600", lines, 2)
    for cluster in clusters.values():
        peers.when(cluster, RUNNING, RUNNING)
    assert peers.run("squeue", "-h", "-o", "%C %m %l %P %k") == "2 300M 11:00 short two words\n" * 2
    asked = peers.run("condor_q", "-af", "RequestCpus", "RequestMemory", "Shade", "Colour")
    assert asked == '2 300 3 $(red) "x"\n' * 2

    for words in SITES.values():
        eventually(lambda words=words: surveyed(peers, words) == [8, 4, 2, 0])

    peers.run("kuntur", "hold", *(f"{cluster}.0" for cluster in clusters.values()))
    peers.run("kuntur", "rm", *(f"{cluster}.1" for cluster in clusters.values()))
    eventually(lambda: not peers.leftovers())
    eventually(lambda: not peers.run("pgrep", "-u", "ann", "-x", "sleep", check=False))
    for cluster in clusters.values():
        peers.when(cluster, HELD)
        peers.run("kuntur", "rm", cluster)


def test_a_copy_removed_at_the_site_runs_again(peers):
    script = f"echo run >>{peers.work}/$1; [ $(wc -l <{peers.work}/$1) = 2 ] || exec sleep 600"
    clusters = at_both(peers, script, "arguments = $(site)")
    eventually(lambda: all(map(peers.read, SITES)))
    peers.run("sh", "-ec", "scancel --me; condor_rm -reason 'making room' ann")
    for site, cluster in clusters.items():
        assert peers.finished(cluster)[0]["ExitCode"] == 0
        assert peers.read(site) == "run\n" * 2
        words = {"condor": "making room", "slurm": "was cancelled"}
        assert words[site] in peers.run("kuntur", "why", f"{cluster}.0")


def router_pid(peers):
    roster = json.loads(peers.run("cat", f"{POOL}/processes.json"))
    return next(m["process"]["pid"] for m in roster["members"] if m["service"] == "job-router")


def test_a_router_killed_around_the_submit_runs_each_job_once(peers):
    places = ["before", "after", "orphaned"]
    cases = [f"{site}-{n}" for site in SITES for n in range(len(places))]
    for case, where in zip(cases, places * 2, strict=True):
        peers.write(f"{case}/stall", f"{where} {peers.work}/{case}.reached {peers.work}/go\n")
    lines = "arguments = $(site)-$(Process)\ntransfer_input_files = $(site)-$(Process)/stall"
    clusters = at_both(peers, f"echo run >>{peers.work}/$1.runs", lines, len(places))
    eventually(lambda: all((peers.work / f"{case}.reached").exists() for case in cases))
    peers.run("sh", "-c", f"kill -KILL {router_pid(peers)}")
    for cluster in clusters.values():
        peers.when(cluster, JobStatus.IDLE)
    assert not peers.read("condor-2.runs") + peers.read("slurm-2.runs")
    peers.write("go", "")
    for cluster in clusters.values():
        assert [job["ExitCode"] for job in peers.finished(cluster)] == [0, 0, 0]
    eventually(lambda: not peers.leftovers())
    assert [peers.read(f"{case}.runs") for case in cases] == ["run\n"] * 6


def test_an_exit_is_found_after_slurm_has_forgotten_the_job(peers):
    peers.write("job.sh", f"#!/bin/sh\nuntil [ -e {peers.work}/go ]; do sleep 0.1; done; exit 7\n")
    cluster = peers.submit(f"universe = grid\ngrid_resource = {SLURM}\nexecutable = job.sh\nqueue")
    peers.when(cluster, RUNNING)
    peers.run("sh", "-c", f"kill -STOP {(router := router_pid(peers))}")
    try:
        peers.write("go", "")
        eventually(lambda: not peers.run("squeue", "-h", "--states=all"), 90)
    finally:
        peers.run("sh", "-c", f"kill -KILL {router}")
    assert peers.finished(cluster)[0]["ExitCode"] == 7


def test_a_route_leads_to_the_site(peers):
    peers.write("job.sh", '#!/bin/sh\necho "${SLURM_JOB_ID:+slurm}${_CONDOR_SLOT:+condor}" >"$1"\n')
    jobs = "".join(f'+Site = "{words}"\narguments = {s}\nqueue\n' for s, words in SITES.items())
    cluster = peers.submit(f"executable = job.sh\nshould_transfer_files = YES\n{jobs}")
    assert [job["ExitCode"] for job in peers.finished(cluster)] == [0, 0]
    assert [peers.read(site) for site in SITES] == ["condor\n", "slurm\n"]
    assert "ce@site" in peers.run("kuntur", "why", f"{cluster}.0")


def test_why_says_that_a_site_is_down_and_the_job_runs_when_it_is_back(peers):
    peers.run("sh", "-ec", "scontrol shutdown slurmctld; condor_off -fast -schedd", user="root")
    try:
        eventually(lambda: not peers.run("pgrep", "slurmctld|condor_schedd", check=False))
        clusters = at_both(peers, f"echo run >>{peers.work}/$1", "arguments = $(site)")
        for site, words in (("condor", "condor_"), ("slurm", "Unable to contact slurm")):
            why = ("kuntur", "why", f"{clusters[site]}.0")
            said = eventually(lambda w=why: "cannot be reached" in (s := peers.run(*w)) and s)
            assert words in " ".join(said.split())
    finally:
        peers.run("sh", "-ec", "slurmctld; condor_on -schedd", user="root")
    for site, cluster in clusters.items():
        assert peers.finished(cluster)[0]["ExitCode"] == 0
        assert peers.read(site) == "run\n"
