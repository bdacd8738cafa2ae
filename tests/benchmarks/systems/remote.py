"""A system's Python API in a process of its own, since it may need another interpreter.

Whatever is timed is timed over there, so the pipe is in no figure.
"""

import json
import os
import subprocess
import sys
from pathlib import Path


class Remote:
    def __init__(self, python, module, **options):
        """The module calls `serve`."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        root = Path(__file__).parents[3]
        self._process = subprocess.Popen([python, "-m", module], cwd=root, **pipes, **options)

    def call(self, name, *arguments):
        print(json.dumps([name, *arguments], default=str), file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            status = self._process.wait()
            raise RuntimeError(f"{self._process.args[-1]} exited with {status} in {name}")
        return json.loads(answer)

    def close(self):
        with self._process:
            self._process.kill()


def serve(*functions):
    named = {function.__name__: function for function in functions}
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        for line in sys.stdin:
            name, *arguments = json.loads(line)
            print(json.dumps(named[name](*arguments)), file=answers, flush=True)
