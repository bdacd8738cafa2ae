"""A pool that lasts for a `with` block."""

import contextlib
import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from kuntur.errors import KunturError, UnavailableError
from kuntur.sync import SyncClient
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.errors import PoolError
from kuntur_pool.trees import remove_tree

_QUICK = """\
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD {router}
DOCKER =
SINGULARITY =
MACHINE_RESOURCE_DETECTOR_GPUs =
SHUTDOWN_GRACEFUL_TIMEOUT = 1
"""


@contextlib.contextmanager
def temporary_pool(config: str = "", /, **knobs: object) -> Iterator[SyncClient]:
    """Starts a pool of its own on this machine, and gives a client of it.

    `config` is the text of a configuration file, and `knobs` come after it. The pool, its jobs and
    its directory go when the block ends, or this process does.
    """
    with contextlib.ExitStack() as undo:
        directory = PoolDirectory(Path(tempfile.mkdtemp(prefix="kuntur-pool-")))
        undo.callback(remove_tree, os.fsencode(directory.path))
        directory.path.chmod(0o755)  # jobs may run under other accounts
        _configure(directory, config, knobs)
        supervisor = subprocess.Popen(
            [sys.executable, "-P", "-m", "kuntur_pool.tethered", directory.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C in a notebook ends a call, not the pool
        )
        undo.callback(_stop, supervisor, directory)
        _await_word(supervisor)
        yield undo.enter_context(SyncClient(directory.path))


def _configure(directory: PoolDirectory, config: str, knobs: Mapping[str, object]) -> None:
    settings = "".join(_setting(name, value) for name, value in knobs.items())
    routes = re.search("JOB_ROUTER_", config + settings, re.IGNORECASE)
    quick = _QUICK.format(router="JOB_ROUTER" if routes else "")
    directory.config_folder.mkdir()
    for name, text in {"00-quick": quick, "50-config": config, "90-knobs": settings}.items():
        (directory.config_folder / f"{name}.conf").write_text(text, "utf-8", "surrogateescape")


def _setting(name: str, value: object) -> str:
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    text = "" if value is None else str(value)
    if "\n" in text or text.endswith("\\"):
        return f"{name} @=end_of_knob\n{text}\n@end_of_knob\n"
    return f"{name} = {text}\n"


def _await_word(supervisor: subprocess.Popen[bytes]) -> None:
    assert supervisor.stdout is not None
    try:
        failure = pickle.load(supervisor.stdout)
    except EOFError:
        failure = PoolError("the temporary pool has failed to start; see the standard error")
    if failure is not None:
        raise failure if isinstance(failure, KunturError) else UnavailableError(str(failure))


def _stop(supervisor: subprocess.Popen[bytes], directory: PoolDirectory) -> None:
    with supervisor:
        supervisor.terminate()
        supervisor.wait()
    if supervisor.returncode < 0:  # it was killed, and may have left its services
        from kuntur_pool.supervisor import down

        down(directory)
