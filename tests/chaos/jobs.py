"""The jobs of a chaos run, and the diary that they keep without the pool's help."""

import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

# The kernel holds the lock until the last process of a run is gone, however it ends. So a run that
# cannot have it overlaps another. The exit code and both outputs tell which run they are from.
PROGRAM = """\
#!/bin/sh
name=$1 seconds=$2 work=$3
read -r token < /proc/sys/kernel/random/uuid
note() { read -r now _ < /proc/uptime; echo "$1 $name $token $now" >> "$work/diary"; }
[ -e "$work/locks/$name" ] && seconds=0
exec 9>> "$work/locks/$name"
flock --nonblock 9 || note overlap
note start
[ "$seconds" = 0 ] || sleep "$seconds"
echo "$token"
echo "$token" > "$name.result"
note end
exit $((0x${token%%-*} % 100))
"""


@dataclass
class Submission:
    number: int
    seconds: list[float]
    """How long each job's first run takes."""
    routed: bool
    transfer: bool
    cluster: int | None = None
    """Once the pool has acknowledged it."""
    error: str = ""

    @property
    def names(self):
        return [f"{self.number}-{proc}" for proc in range(len(self.seconds))]

    def folder(self, work):
        return work / "out" / str(self.number)

    def text(self, work):
        """Submissions share a few user logs."""
        return "\n".join(
            [
                f"name = {self.number}-$(Process)",
                f"executable = {work}/program",
                f"arguments = $(name) $(seconds) {work}",
                f"initialdir = {self.folder(work)}",
                "output = $(name).out",
                f"log = {work}/logs/{self.number % 3}",
                f"should_transfer_files = {'YES' if self.transfer else 'NO'}",
                "request_disk = 1MB",
                "request_memory = 16",
                '+Tag = "$(name)"',
                f"+Far = {self.routed}",
                f"queue seconds in ({' '.join(f'{seconds:g}' for seconds in self.seconds)})",
            ]
        )


@dataclass
class Run:
    token: str
    began: float
    has_ended: bool = False
    overlaps: bool = False

    @property
    def exit_code(self):
        return int(self.token.partition("-")[0], 16) % 100


class Diary:
    def __init__(self, work):
        self.runs = defaultdict(list)
        """By the job's name, in the order of their starts."""
        self._path, self._read_bytes = work / "diary", 0
        self._booted_at = time.time() - float(Path("/proc/uptime").read_text().split()[0])
        self._path.touch()

    def catch_up(self):
        with self._path.open("rb") as file:
            file.seek(self._read_bytes)
            whole, newline, _ = file.read().rpartition(b"\n")
        self._read_bytes += len(whole + newline)
        for what, name, token, uptime in map(str.split, whole.decode().splitlines()):
            runs = self.runs[name]
            if not (run := next((run for run in runs if run.token == token), None)):
                runs.append(run := Run(token, self._booted_at + float(uptime)))
            run.has_ended |= what == "end"
            run.overlaps |= what == "overlap"
        return self


def prepare(work):
    for name in ("locks", "logs", "out"):
        (work / name).mkdir()
    (work / "program").write_text(PROGRAM)
    (work / "program").chmod(0o755)
