"""What a run writes into its job's ad. The bench compares each state with replay and snapshot."""

import pytest

from kuntur.why import _finished
from kuntur_pool.destinations import destinations
from kuntur_proto.jobs import Exited, Failed, HoldCode, JobId


def test_the_latest_change_wins_however_it_spells_the_name(bench):
    bench.queue(
        "request_memory = $(Process) + 10\n"
        "retry_request_memory_increase = 100\nretry_request_memory_max = 1000",
        2,
    )
    bench.edit(1, requestmemory=20)
    bench.start()
    bench.end(Failed("too big", HoldCode.OUT_OF_RESOURCES, 102))
    assert bench.ad().integer("RequestMemory") >= 120


def test_an_edit_gives_a_job_what_only_its_sibling_had(bench):
    bench.submit(Site=["here", None])
    bench.edit((1, 1), site="there")
    assert bench.values("Site") == ["here", "there"]


def test_counters_that_were_submitted_as_expressions_replay_alike(bench):
    counters = ("NumJobStarts", "NumJobCompletions", "RemoteWallClockTime")
    bench.queue("\n".join(f"+{name} = random(1000000)" for name in counters))
    bench.start()
    bench.end(Exited())
    assert [bench.ad()[name] for name in counters] == [1, 1, 1]


def test_each_job_on_a_claim_notes_what_it_asked_for(bench):
    bench.queue("job_machine_attrs = Name\njob_machine_attrs_history_length = 0")
    bench.queue("job_machine_attrs = Name")
    bench.start()
    bench.end(Exited())
    assert bench.values("MachineAttrName0") == ["slot1_0"]


@pytest.mark.parametrize("name", ['strcat("out.", NumJobStarts)', 'strcat("o", random(1e9))'])
def test_an_output_is_published_under_the_name_that_it_was_staged_under(bench, name):
    bench.queue(f'output = out\n+Out = {name}\n+Err = strcat("$$(Name).", RemoteHost)')
    bench.start()
    staged = destinations(bench.job().run.ad(), b"run")
    bench.sample()
    assert destinations(bench.job().run.ad(), b"run") == staged
    assert bench.job().run.ad()["Err"] == "slot1_0.slot1_0"


def test_why_names_the_stderr_that_the_run_had(bench):
    bench.queue("error = err.$$(Name)")
    bench.start()
    bench.end(Exited(1))
    advice = f"Its standard error is in {bench.folder}/err.slot1_0."
    assert _finished(JobId(1, 0), bench.ad()).advice == (advice,)


def test_a_job_that_has_run_is_not_told_that_no_slot_took_it(bench):
    bench.queue(f"deferral_time = {bench.now.wall + 2:.0f}\nmax_retries = 1")
    bench.start()
    bench.wait(3)
    bench.end(Exited(1))
    assert bench.ad()["HoldReason"].startswith("the job has to start again, but it is past its")


def test_an_edited_deferral_is_not_blamed_on_the_submit_file(bench):
    bench.queue("deferral_time = 2000000000")
    bench.edit(1, DeferralTime=5)
    assert [verdict.place for verdict in bench.verdicts()] == ["kuntur edit"]


def test_the_substitutions_of_a_job_share_one_budget(bench):
    doubling = [f"+A{n + 1} = A{n} + A{n}" for n in range(12)]
    bench.queue("\n".join(["+A0 = random(2)", *doubling, "arguments = " + "$$([A12]) " * 200]))
    bench.start()
    assert "take more than 100,000 steps" in bench.ad().string("HoldReason")


def test_names_that_are_not_utf8_are_kept(bench):
    bench.queue("output = o\udcff\nerror = $$(Name)\udcff\nlog = l\udcff")
    bench.start()
    ad = bench.job().run.ad()
    assert ad.string("Out").endswith("o\udcff")
    assert ad.string("Err").endswith("slot1_0\udcff")
    bench.end(Exited())
    logs = [span.path for notice in bench.notices() for span in notice.logs]
    assert logs == [bytes(bench.folder) + b"/l\xff"] * 3
