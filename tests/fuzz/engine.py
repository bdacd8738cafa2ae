"""Runs atheris: python -m tests.fuzz.engine FOLDER CPU_SECONDS TARGET...

Instrumenting is slow and libFuzzer runs only once in a process, so each target gets a fork. It
goes on after a fault, and keeps the shortest input for each place that raised one.
"""

import contextlib
import io
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import atheris

_ROOT = Path(__file__).parents[2]
_STALL_S = 10
_MEMORY_BYTES = 4 << 30
_LONGEST_TEXT = 8192
_LONGEST_SCRIPT = 1 << 17


class StalledError(BaseException):
    """No `except Exception` in the code under test can swallow it."""


class Engine:
    def __init__(self, name, cpu_s, home, scratch):
        self._name, self._home = name, home
        self._target = targets.TARGETS[name]
        self._scratch = targets.furnish(scratch)
        self._cpu_s = cpu_s
        self._executions = 0
        self._shortest = {}

    def fuzz(self):
        with (self._home / "log").open("w") as log:
            os.dup2(log.fileno(), sys.stderr.fileno())
        corpus, dictionary = self._home / "corpus", self._home / "dictionary"
        corpus.mkdir(exist_ok=True)
        seeds = targets.seeds(self._name)
        seeds += [case.read_bytes() for case in (targets.CASES / self._name).glob("*")]
        for number, seed in enumerate(seeds):
            (corpus / f"seed-{number}").write_bytes(seed)
        escaped = ("".join(f"\\x{b:02x}" for b in w) for w in targets.words(self._name))
        dictionary.write_text("".join(f'"{word}"\n' for word in escaped))
        longest = _LONGEST_TEXT if self._target.is_bytewise else _LONGEST_SCRIPT
        options = [f"-dict={dictionary}", f"-max_len={longest}", "-len_control=0"]
        options += [f"-artifact_prefix={self._home}/findings/", "-rss_limit_mb=0"]
        options += ["-report_slow_units=1000"]  # it goes by the wall clock
        options += [] if self._target.is_bytewise else ["-cross_over=0"]
        signal.signal(signal.SIGVTALRM, _stall)
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
        atheris.Setup([sys.argv[0], str(corpus), *options], self._try, custom_mutator=self._mutate)
        self._began = time.process_time()
        atheris.Fuzz()

    def _mutate(self, data, longest, seed):
        rng, target = random.Random(seed), self._target
        if target.is_bytewise and not (target.mutate and rng.random() < 0.6):
            return atheris.Mutate(data, longest)
        changed = target.mutate(data, rng)
        return changed if len(changed) <= longest else data

    def _try(self, data):
        self._executions += 1
        signal.setitimer(signal.ITIMER_VIRTUAL, _STALL_S)
        try:
            targets.run(self._name, data, self._scratch)
        except (Exception, StalledError) as error:
            self._keep(data, error)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if (cpu_s := time.process_time() - self._began) > self._cpu_s:
            self._report(cpu_s)
            os._exit(0)  # libFuzzer has no way to stop but by the wall clock

    def _report(self, cpu_s):
        faults = sorted((self._home / "findings").glob("*.txt"))
        row = f"{self._name:<12}{self._executions:>12,}{cpu_s:>8.0f}{len(faults):>10}"
        print(row, *(f"  {fault.relative_to(_ROOT)}" for fault in faults), sep="\n", flush=True)

    def _keep(self, data, error):
        place = _place_of(error)
        if len(data) < self._shortest.get(place, sys.maxsize):
            self._shortest[place] = len(data)
            (self._home / "findings" / place).write_bytes(data)
            story = "".join(traceback.format_exception(error, limit=-20))
            (self._home / "findings" / f"{place}.txt").write_text(story, errors="replace")


def _place_of(error):
    if isinstance(error, StalledError):
        return "stalled"
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if frame.filename.startswith(str(_ROOT))]
    *_, caller, last = [frame for frame in ours if "site-packages" not in frame.filename]
    places = (f"{Path(frame.filename).stem}.{frame.lineno}" for frame in (caller, last))
    return "-".join([type(error).__name__, *places])


def _stall(*_):
    raise StalledError(f"one input took more than {_STALL_S} s of CPU time")


def _fuzz(name, cpu_s, home):
    shutil.rmtree(home / "findings", ignore_errors=True)
    (home / "findings").mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        engine = Engine(name, cpu_s, home, Path(scratch))
        (fork := multiprocessing.get_context("fork").Process(target=engine.fuzz)).start()
        fork.join()
    if fork.exitcode:
        print(f"{name:<12}the fuzzer died: see {home / 'log'}", flush=True)
    return not fork.exitcode and not any((home / "findings").iterdir())


if __name__ == "__main__":
    _, folder, seconds, *names = sys.argv
    packages = [path.name for path in (*_ROOT.glob("*/kuntur*"), *_ROOT.glob("*/*/kuntur*"))]
    with atheris.instrument_imports(include=packages):
        with contextlib.redirect_stderr(io.StringIO()):  # a line for each module
            from tests.fuzz import targets
        print(f"{'target':<12}{'executions':>12}{'CPU s':>8}{'findings':>10}", flush=True)
        passed = [_fuzz(name, float(seconds), Path(folder, name)) for name in names]
    sys.exit(not all(passed))
