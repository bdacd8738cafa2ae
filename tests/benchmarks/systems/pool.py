"""What Kuntur and HTCondor have in common: commands, submit files, user logs and `-long` ads."""

import os
import select
import subprocess
import tempfile
import time
from dataclasses import dataclass

from kuntur_classad import parse_ads
from tests.benchmarks import checks, inputs, rows
from tests.benchmarks.watching import PATIENCE_S, Tail, until

REST_S = 0.5


@dataclass(frozen=True)
class Setup:
    cpus: int = 8
    config: str = ""
    tuned: bool = True
    """HTCondor's short timers speed up jobs. Where none is matched, they only cost it time."""
    simulated: bool = False
    """The slots are to come from `advertise`."""

    @property
    def machine(self):
        return f"NUM_CPUS = {self.cpus}\nMEMORY = {2048 * self.cpus}\n"


class Pool:
    """A subclass has `start` and `close`, `root`, the process above all others, and:

    - `home`, the pool's folder, and `work`, from where commands run with `environ`;
    - the commands SUBMIT, LIST and LONG, and `startup(row)`, the one to time on an empty queue;
    - `service(name)`, its process, or None;
    - by its API: `submit(text)`, which returns when it began; `count_jobs()`, or None for no
      answer; `query(constraint)`, the seconds and the slots' names; and `advertise(slots)`, which
      returns when it began;
    - `match(file, count)`: the seconds, and the slot for each ProcId;
    - `route(text, count)`: when it began to submit, when to route, and when it had the last copy.
    """

    ROWS = tuple(rows.ROWS)
    YARDSTICKS = ()

    def run(self, *argv, check=True):
        """The seconds that a command takes, and what it prints."""
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            files = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
            began = time.perf_counter()
            with subprocess.Popen(argv, cwd=self.work, env=self.environ, **files) as process:
                # With a timeout, `wait` would poll, and see the end late.
                select.select([end := os.pidfd_open(process.pid)], [], [], PATIENCE_S)
                took_s = time.perf_counter() - began
                os.close(end)
                process.kill()
            output.seek(0)
            errors.seek(0)
            if check and process.returncode:
                said = errors.read()[-1000:].strip()
                raise checks.NotDoneError(f"{argv} exited with {process.returncode}: {said}")
            return took_s, output.read()

    def rest(self):
        time.sleep(REST_S)

    def write(self, name, text):
        (self.work / name).write_text(text)
        return name

    def job_ads(self):
        return list(parse_ads(self.run(*self.LONG)[1]))

    def run_true(self, count):
        """The seconds from submission until the user log has the last job's end."""
        log = self.work / f"true.{time.monotonic_ns()}.log"
        ends = Tail(log, "Job terminated.")
        began = self.submit(inputs.jobs(count, log=log))
        until(lambda: ends.count() >= count, "the jobs to end", 0.005)
        took_s = time.time() - began
        until(lambda: log.read_text().endswith("...\n"), "the last event")
        checks.succeeded(log.read_text(), count)
        return took_s

    def run_date(self, output):
        """Returns when the submission began, once the job has ended."""
        log = output.with_suffix(".log")
        began = self.submit(inputs.jobs(1, "/bin/date", arguments="+%s.%N", output=output, log=log))
        until(Tail(log, "Job terminated.").count, "the job to end", 0.05)
        return began
