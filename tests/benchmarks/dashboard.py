"""How long the dashboard's answers take with 100,000 jobs in the queue and as many in history.

python -m tests.benchmarks.dashboard
"""

import contextlib
import tempfile
import time
import warnings
from pathlib import Path

import psutil

import kuntur
from tests.pool_fixture import Pool
from tests.waiting import eventually
from tests.web.visitor import Visitor

JOBS, UNWATCHED_S = 100_000, 45
CONFIG = "DAEMON_LIST = COLLECTOR NEGOTIATOR SCHEDD STARTD WEB\nSCHEDD_NAME = main\n"
SUBMIT = f"executable = /bin/echo\narguments = part-$(Step)\nrequirements = Cpus > 99\nqueue {JOBS}"
LAST = f"2.{JOBS - 1}"
QUESTIONS = {
    "overview": ("overview", {}),
    "a page of the queue": ("jobs", {}),
    "a page of history": ("jobs", {"in": "history"}),
    "a job and its why": ("job", {"schedd": "main", "id": LAST}),
    "its timeline": ("timeline", {"schedd": "main", "id": LAST}),
    "the whole queue, by status": ("jobs", {"status": "held"}),
    "the whole queue, by text": ("jobs", {"text": "nowhere"}),
    "the whole queue, by constraint": ("jobs", {"constraint": "RequestCpus > 1"}),
    "all history, by status": ("jobs", {"in": "history", "status": "failed"}),
    "all history, by text": ("jobs", {"in": "history", "text": "nowhere"}),
}


def ask_as_a_page_does(visitor, view, query):
    answer = visitor.ask(view, **query)
    while answer.get("next") and not answer["jobs"]:
        answer = visitor.ask(view, **query, **answer["next"])
    assert "error" not in answer, answer


def measure(pool):
    """CPU time says what an answer costs also on a machine that has other work."""
    processes = [psutil.Process(pool.pid(name)) for name in ("web", "schedd", "collector", "nats")]

    def clocks():
        return time.perf_counter(), sum(sum(process.cpu_times()[:2]) for process in processes)

    visitor = Visitor(pool.kuntur("dashboard").stdout).sign_in()
    eventually(lambda: visitor.ask("jobs").get("counts", {}).get("total") == JOBS, 300)
    for label, (view, query) in QUESTIONS.items():
        before = clocks()
        ask_as_a_page_does(visitor, view, query)
        wall_s, cpu_s = (after - began for began, after in zip(before, clocks(), strict=True))
        print(f"{label:32} {wall_s:6.2f} s, {cpu_s:5.2f} s of CPU", flush=True)
    before = sum(processes[0].cpu_times()[:2])
    time.sleep(UNWATCHED_S)
    used_s, memory = sum(processes[0].cpu_times()[:2]) - before, processes[0].memory_info().rss
    print(f"unwatched: {used_s / UNWATCHED_S:.2%} of a CPU, {memory >> 20} MiB")


def main():
    warnings.simplefilter("ignore", kuntur.SubmitWarning)  # The jobs are meant to stay idle.
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Pool(Path(folder), CONFIG)) as pool,
    ):
        pool.up()
        with kuntur.SyncClient(pool.directory.path, patience_s=600) as client:
            client.act("remove", [client.submit(text=SUBMIT).id])
            client.submit(text=SUBMIT)
        measure(pool)


if __name__ == "__main__":
    main()
