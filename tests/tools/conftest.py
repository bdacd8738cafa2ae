"""Real workflow tools, unmodified, on one shared pool: deploy/bootstrap test-tools.

They live in .venv-tools, which the first test makes, so a test runs them as programs:

    def test_it(tool, tmp_path):
        done = tool("snakemake", "--executor", "htcondor")

`tool` runs in `tmp_path`, with the shims first on PATH and PYTHONPATH. `pool` is the shared pool.
"""

import contextlib
import os
import signal
import subprocess
import tempfile

import pytest

from tests.conftest import LOG_FOLDERS
from tests.pool_fixture import ROOT, Pool
from tests.tools import environment
from tests.waiting import eventually

PROGRAMS = ROOT / "tests/tools/programs"
TOOL_S = 150


@pytest.fixture(scope="session")
def _shared_pool(tmp_path_factory):
    """Its path is short, since Parsl's workers put a socket in their scratch."""
    with contextlib.closing(Pool(tmp_path_factory.mktemp("s"))) as pool:
        yield pool.up()


@pytest.fixture
def pool(request, _shared_pool):
    request.node.stash.setdefault(LOG_FOLDERS, []).append(_shared_pool.directory.log_folder)
    yield _shared_pool
    _shared_pool.kuntur("rm", "--force", "--constraint", "true", check=False)
    eventually(lambda: _shared_pool.json("q") == [])


@pytest.fixture(scope="session")
def tool_environ(tmp_path_factory, _shared_pool):
    programs, shims = environment.ensure(), tmp_path_factory.mktemp("shims")
    _shared_pool.kuntur("shims", shims, "--python")
    environ = _shared_pool.environ | {
        "PATH": os.pathsep.join([str(shims), str(programs), os.defpath]),
        "PYTHONPATH": str(shims),
        "HOME": str(tmp_path_factory.mktemp("home")),
    }
    environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each worker compiles the tool anew
    return environ


@pytest.fixture
def tool(pool, tool_environ, tmp_path):
    def run(*command, check=True):
        # Files and not pipes, which a tool's stray child would keep open.
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            with subprocess.Popen(
                command, cwd=tmp_path, env=tool_environ, start_new_session=True, **options
            ) as process:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(TOOL_S)
                has_ended = process.returncode is not None
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            out.seek(0)
            err.seek(0)
            done = subprocess.CompletedProcess(command, process.returncode, out.read(), err.read())
        said = f"{command} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        assert has_ended, f"after {TOOL_S} s, {said}"
        assert not check or done.returncode == 0, said
        return done

    return run
