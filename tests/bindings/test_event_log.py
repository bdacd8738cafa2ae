"""JobEventLog, beside HTCondor's own."""

import pickle
import threading
import time
from pathlib import Path

import htcondor2
import pytest

from kuntur import htcondor
from kuntur.htcondor import JobAction, JobEventLog, JobEventType, Submit
from tests.bindings.test_same_as_htcondor import plain

EVERY_KIND = Path(__file__).with_name("events.log")


def described(event):
    """HTCondor's text is made anew from the attributes, and may lack later lines."""
    return repr(event), event.type.name, str(event).partition("\n")[0], plain(event)


def assert_both_read_the_same(path):
    ours, theirs = (list(h.JobEventLog(str(path)).events(0)) for h in (htcondor, htcondor2))
    assert len(ours) == len(theirs) == path.read_text().count("\n...\n")
    for one, other in zip(ours, theirs, strict=True):
        assert described(one) == described(other)


def until(log, kind):
    return next(event for event in log.events(60) if event.type == kind)


def test_events_in_htcondors_words_have_its_attributes():
    assert_both_read_the_same(EVERY_KIND)


def test_events_of_real_jobs_have_htcondors_attributes(schedd, tmp_path):
    (tmp_path / "input").write_text("data")
    job = Submit(executable="/bin/sh", arguments="\"-c '$(Item)'\"", log="log")
    job.update(should_transfer_files="YES", transfer_input_files="input")
    cluster = schedd.submit(job, itemdata=["sleep 600"]).cluster()
    with JobEventLog("log") as log:
        for action in (JobAction.Vacate, JobAction.Hold):
            until(log, JobEventType.EXECUTE)
            schedd.act(action, cluster, "é")
        assert until(log, JobEventType.JOB_HELD)["HoldReason"].startswith("é")
        schedd.act(JobAction.Release, cluster)
        schedd.act(JobAction.Remove, cluster)
        until(log, JobEventType.JOB_ABORTED)
        job["max_retries"] = "1"
        schedd.submit(job, itemdata=["exit 3", "kill -9 0"])
        ends = {e.proc: e for e in [until(log, JobEventType.JOB_TERMINATED) for _ in range(2)]}
    assert (ends[0]["ReturnValue"], ends[1]["TerminatedBySignal"]) == (3, 9)
    assert_both_read_the_same(tmp_path / "log")


def test_pickled_log_goes_on_where_it_was():
    log = JobEventLog(EVERY_KIND).events(0)
    next(log), next(log)
    rest = list(map(str, pickle.loads(pickle.dumps(log))))
    assert rest == list(map(str, log)) == list(map(str, JobEventLog(EVERY_KIND).events(0)))[2:]


def test_iteration_waits_for_events_until_its_time_is_up_or_the_log_is_closed(tmp_path):
    (path := tmp_path / "log").touch()
    log, began = JobEventLog(path), time.time()
    assert list(log.events(stop_after=0.1)) == []
    assert time.time() - began >= 0.1
    threading.Timer(0.1, path.write_text, [EVERY_KIND.read_text()]).start()
    with log:
        assert next(log).type is JobEventType.SUBMIT
    assert list(log) == []


@pytest.mark.parametrize("name", ["absent", "."])
def test_log_that_cannot_be_read_is_named(tmp_path, name):
    with pytest.raises(htcondor.HTCondorIOError, match=f"cannot read the user log {tmp_path}"):
        JobEventLog(tmp_path / name)
