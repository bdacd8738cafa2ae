"""Finds a nats-server that is new enough, and fetches one into the user's cache if need be."""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from kuntur_config import Config
from kuntur_pool.directory import user_folder
from kuntur_pool.disk import Lock
from kuntur_pool.errors import PoolError, explained
from kuntur_pool.nats_sources import from_debian, from_makers

MINIMUM = (2, 10, 27)
"""Earlier servers can lose whole streams when they are killed."""
_WANTED = "nats-server {}.{}.{} or later".format(*MINIMUM)

Source = tuple[str, Callable[[Path], Path]]
"""A name, and a function that unpacks the program somewhere in an empty folder."""

SOURCES: Sequence[Source] = (
    ("Debian's package", from_debian),
    ("the makers' release", from_makers),
)


def find_nats_server(config: Config, sources: Sequence[Source] = SOURCES) -> Path:
    if setting := config.text("NATS_SERVER"):
        program = Path(shutil.which(setting) or setting).absolute()
        if problem := _problem(program):
            raise PoolError(
                f"{config.origin('NATS_SERVER')}: NATS_SERVER is no use: {problem}; "
                f"name {_WANTED}, or unset it to have one found"
            )
        return program

    problems = []
    # Debian installs it in /usr/sbin, which is only on root's PATH.
    for folder in dict.fromkeys([*os.get_exec_path(), "/usr/sbin"]):
        if found := shutil.which("nats-server", path=folder):
            program = Path(found).absolute()
            if not (problem := _problem(program)):
                return program
            problems.append(problem)

    # Machines of several kinds may share a home directory.
    cached = user_folder("XDG_CACHE_HOME", ".cache") / platform.machine() / "nats-server"
    if _problem(cached):
        _fetch(cached, sources, problems or ["none is on PATH"])
    return cached


def _fetch(cached: Path, sources: Sequence[Source], problems: list[str]) -> None:
    cure = "set XDG_CACHE_HOME to a folder of your own, or NATS_SERVER to the program"
    with explained(f"keep nats-server in {cached.parent}", cure):
        cached.parent.mkdir(parents=True, exist_ok=True)
        with Lock.at(cached.with_name("lock")) as lock:
            lock.take()
            if not _problem(cached):
                return
            for name, unpack in sources:
                print(f"Fetching nats-server into {cached.parent}: {name}", file=sys.stderr)
                with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
                    try:
                        program = unpack(Path(scratch))
                        if not (problem := _problem(program)):
                            program.replace(cached)
                            return
                    except PoolError as error:
                        problem = str(error)
                problems.append(f"{name}: {problem}")
    raise PoolError(
        "\n  ".join([f"Kuntur needs {_WANTED}, and found none:", *problems])
        + "\nInstall it (https://nats.io/download), and put it on PATH or name it in NATS_SERVER."
    )


def _problem(program: Path) -> str | None:
    try:
        answer = subprocess.run(
            [program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except OSError as error:
        return f"{program} cannot be run: {error.strerror}"
    except subprocess.TimeoutExpired:
        return f"{program} does not answer --version"
    if not (found := re.match(rb"nats-server: v((\d+)\.(\d+)\.(\d+))", answer.stdout)):
        said = (answer.stderr or answer.stdout).decode(errors="replace").partition("\n")[0]
        return f"{program} --version does not answer as nats-server does: {said[:200]!r}"
    if tuple(map(int, found.groups()[1:])) < MINIMUM:
        return f"{program} is version {found[1].decode()}, which is too old"
    return None
