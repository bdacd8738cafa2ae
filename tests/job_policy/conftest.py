"""A schedd's core with a clock that tests move, fed from real submit files."""

import pytest

from kuntur_bus.clock import Now
from kuntur_config import load_config
from kuntur_jobspec import SubmitContext, read_submit
from kuntur_proto.claims import Ended, Started
from kuntur_proto.commands import CountJobs, ReserveCluster, Submit
from kuntur_proto.jobs import Evicted, JobId, Usage
from kuntur_proto.subjects import Role
from kuntur_proto.verdicts import Verdict, verdicts_on
from kuntur_schedd.outbox import HISTORY
from kuntur_schedd.queries import count_jobs
from kuntur_schedd.queue import restore
from tests.admission.conftest import Schedd, read_settings


class Bench(Schedd):
    """Job ids are procs of cluster 1."""

    def __init__(self, folder, config_text):
        super().__init__(read_settings(folder, config_text))
        self.folder = folder

    def queue(self, lines, count=1):
        """`lines` begin at line 2 of job.sub."""
        context = SubmitContext(self.folder, "ann", {}, load_config(self.folder, environ={}))
        text = f"executable = /bin/true\n{lines}\nqueue {count}\n"
        key = next(self._keys)
        cluster = self.tell(Role.USER, "ann", ReserveCluster(key)).cluster
        jobs = read_submit(text, source="job.sub", context=context).jobs(cluster)
        return self.tell(Role.USER, "ann", Submit(key, cluster, jobs))

    def wait(self, seconds):
        for _ in range(seconds):
            self.now = Now(self.now.wall + 1, self.now.mono + 1)
            self.core.on_tick(self.now)
            self.commit()

    def sample(self, proc=0, **usage):
        run = self.job(proc).run
        self._report(Started(run.claim, run.number, Usage(**usage)))

    def end(self, outcome, proc=0):
        run = self.job(proc).run
        self._report(Ended(run.claim, run.number, outcome, True, Usage(wall_s=1)))

    def stop(self, proc=0):
        """As a startd does when it is told to."""
        self.end(Evicted(self.job(proc).run.stop_reason), proc)

    def job(self, proc=0):
        return self.core.queue.job(JobId(1, proc))

    def ad(self, proc=0):
        if job := self.job(proc):
            return job.ad()
        left = self.departures()[proc]
        return restore(self.core.queue.clusters[1].shared, left.own.copy(), left.dropped)

    def status(self, proc=0):
        return self.ad(proc)["JobStatus"]

    def departures(self):
        return {left.job.proc: left for left in self.core.queue.outbox.pending.get(HISTORY, ())}

    def verdicts(self, proc=0):
        return [Verdict.from_ad(ad) for ad in verdicts_on(self.ad(proc))]

    def tally(self):
        releasing = self.core.dispatch.agenda.releasing
        counts, trouble = count_jobs(self.core.queue, CountJobs((1,)), releasing)
        return dict(+counts), trouble and trouble["ProcId"]


@pytest.fixture
def make_bench(tmp_path):
    return lambda config_text="": Bench(tmp_path, config_text)


@pytest.fixture
def bench(make_bench):
    return make_bench()
