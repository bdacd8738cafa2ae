"""The README's first command, less the installation."""

import os
import re
import signal
import subprocess

import psutil
import pytest

from tests.pool_fixture import KUNTUR, ROOT


@pytest.fixture
def demo(tmp_path, nats_program):
    """In a process group of its own, as a terminal would run it."""
    with subprocess.Popen(
        [KUNTUR.with_name("just"), "demo"],
        cwd=ROOT,
        env={**os.environ, "TMPDIR": str(tmp_path), "PATH": f"{KUNTUR.parent}:{os.defpath}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        yield process
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)


def leftovers(folder):
    """Its files, and the processes that mention it or work in it."""
    processes = psutil.process_iter(["cmdline", "cwd", "environ"])
    return [*folder.iterdir(), *(p for p in processes if str(folder) in str(p.info))]


def test_demo_shows_the_magnet_losing_its_order(demo, tmp_path):
    output, _ = demo.communicate()
    assert demo.returncode == 0, output
    assert "16 job(s) submitted to cluster 1." in output
    rows = re.findall(r"^ +(\d\.\d\d)  (\d\.\d{3}) #*$", output, re.MULTILINE)
    curve = {float(temperature): float(value) for temperature, value in rows}
    assert len(curve) == 16
    # Onsager's exact solution, for an infinite lattice, gives 0.980, 0.911 and 0.
    assert curve[1.6] == pytest.approx(0.980, abs=0.01)
    assert curve[2.0] == pytest.approx(0.911, abs=0.02)
    assert curve[3.1] < 0.2
    assert leftovers(tmp_path) == []


@pytest.mark.parametrize("during", ["kuntur up", "kuntur wait"])
def test_ctrl_c_leaves_nothing(demo, tmp_path, during):
    assert any(line.startswith(f"$ {during}") for line in demo.stdout)
    assert leftovers(tmp_path)
    os.killpg(demo.pid, signal.SIGINT)
    output, _ = demo.communicate()
    assert demo.returncode != 0
    assert "The pool is stopped and removed" in output
    assert leftovers(tmp_path) == []
