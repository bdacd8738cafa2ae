"""The units in deploy/systemd, and the word that they wait for."""

import shutil
import socket
import subprocess

import pytest

from kuntur_pool.serving import installed_services
from tests.pool_fixture import KUNTUR, ROOT


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_the_units(tmp_path, nats_program):
    units = shutil.copytree(ROOT / "deploy/systemd", tmp_path / "units")
    for unit in units.glob("*.service"):
        text = unit.read_text().replace("ExecStart=kuntur", f"ExecStart={KUNTUR}")
        unit.write_text(text.replace("ExecStart=nats-server", f"ExecStart={nats_program}"))
    names = ["kuntur-nats", *(f"kuntur@{service}" for service in installed_services().names)]

    def complaints():
        command = ["systemd-analyze", "verify", *(f"{units}/{name}.service" for name in names)]
        done = subprocess.run(command, capture_output=True, text=True)
        # It also judges whichever of this machine's units ours depend on.
        return [line for line in done.stderr.splitlines() if "kuntur" in line]

    assert complaints() == []
    (units / "kuntur@startd.service.d/typo.conf").write_text("[Service]\nDelegates=yes\n")
    assert "Delegates" in complaints()[0]


def test_service_tells_systemd_when_it_is_at_work(deployment):
    deployment.init("--tickets", "tickets")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(deployment.folder / "notify"))
        deployment.serve("collector", environ={"NOTIFY_SOCKET": address})
        deployment.await_log("collector", "nothing listens there")
        with pytest.raises(BlockingIOError):
            systemd.recv(100, socket.MSG_DONTWAIT)
        deployment.start_servers()
        systemd.settimeout(60)
        assert systemd.recv(100) == b"READY=1"
