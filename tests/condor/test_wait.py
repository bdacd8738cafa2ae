"""condor_wait, on logs alone."""

import subprocess

import pytest


def event(number, job, words):
    return f"{number:03} ({job}.000) 2026-01-02 03:04:05 {words}\n...\n"


SUBMITTED = [event(0, job, "Job submitted from host: <a>") for job in ("001.000", "001.001")]
STARTED = event(1, "001.000", "Job executing on host: <b>")
ENDED = event(5, "001.000", "Job terminated.\n\t(1) Normal termination (return value 3)")
ABORTED = event(9, "001.001", "Job was aborted.")
HALF_DONE = "".join([*SUBMITTED, STARTED, ENDED])
DONE = "All jobs done.\n"


@pytest.mark.parametrize(
    ("words", "out", "status"),
    [
        ("log 1.0", DONE, 0),
        ("log 1.0.0", DONE, 0),
        ("-num 1 log", "Specifed number of jobs (1) done.\n", 0),
        ("-wait 1 log 1", "Time expired.\n", 1),
        ("-wait 0 log -1", "", 0),
        ("-event-id:2 0 -log log", "Got 2 events of id 0\n", 0),
        (
            "-status log 1.0",
            f"1.0.0 submitted\n1.0.0 executing on host <b>\n1.0.0 completed\n{DONE}",
            0,
        ),
        ("-all -echo:ISO_DATE log", HALF_DONE, 0),
        ("-all -echo log", HALF_DONE.replace("2026-01-02", "01/02"), 0),
        ("nosuch", "", 1),
        ("log x", "", 1),
        ("-echo:XML log", "", 1),
    ],
)
def test_it_answers_from_what_the_log_has(make_pool, words, out, status):
    pool = make_pool(up=False)
    (pool.work / "log").write_text(HALF_DONE)
    done = pool.condor("condor_wait", *words.split(), check=False)
    assert (done.stdout, done.returncode) == (out, status)


def test_it_waits_for_the_last_job(shims, tmp_path):
    log = tmp_path / "log"
    log.write_text(HALF_DONE + ABORTED[:20])
    command = [shims / "condor_wait", "-status", "-wait", "90", log, "1.1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as waiting:
        assert waiting.stdout.readline() == "1.1.0 submitted\n"
        with log.open("a") as file:
            file.write(ABORTED[20:])
        assert waiting.stdout.read() == f"1.1.0 aborted\n{DONE}"
    assert waiting.returncode == 0
