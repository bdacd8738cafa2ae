"""An installed Kuntur, with only its declared dependencies, runs a job away from the checkout."""

import os
import subprocess
import sys

import pytest

from tests.packaging.pins import pins
from tests.pool_fixture import ROOT

PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")

pytestmark = pytest.mark.timeout(900)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(*PIP, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, ROOT)
    return next(folder.glob("kuntur-*.whl"))


def git_url(folder):
    """Of a repository with the files as they are now, committed or not."""
    run("git", "init", "--bare", folder)
    git = ["git", f"--git-dir={folder}", f"--work-tree={ROOT}"]
    git += ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "commit", "--no-verify", "--message", "All", cwd=ROOT)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_installed_kuntur_runs_a_job(tmp_path, source):
    venv, constraints = tmp_path / "venv", tmp_path / "constraints.txt"
    constraints.write_text("\n".join(map(str, pins())))
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    python, kuntur = venv / "bin/python", venv / "bin/kuntur"
    run(*PIP, "--python", python, "install", "-c", constraints, source(tmp_path / "source"))

    # With an empty cache and a bare PATH, it has to find nats-server by itself.
    environ = {**os.environ, "PATH": os.defpath, "KUNTUR_POOL": str(tmp_path / "pool")}
    environ["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    outside = {"cwd": tmp_path, "env": environ}
    origin = run(python, "-c", "import kuntur_pool; print(kuntur_pool.__file__)", **outside)
    assert origin.startswith(str(venv))
    try:
        run(kuntur, "up", "--detach", **outside)
        assert run(kuntur, "run", "--", "expr", "6", "*", "7", **outside) == "42\n"
    finally:
        run(kuntur, "down", **outside)
