"""Services and clients that have only a ticket."""

import subprocess
import sys

from kuntur_pool.directory import account_name
from tests.access.conftest import SERVICES
from tests.waiting import eventually


def test_services_start_before_their_tickets_and_their_bus(deployment):
    services = [deployment.serve(service) for service in SERVICES]
    for service in SERVICES:
        deployment.await_log(service, "waiting for the ticket")
    deployment.init("--tickets", "tickets", "--schedd", "main")
    for service in SERVICES:
        deployment.await_log(service, "nothing listens there")
    starting = deployment.kuntur("health", pool="tickets/schedd", check=False)
    assert (starting.returncode, starting.stdout) == (1, "The schedd is starting.\n")

    [server] = deployment.start_servers()
    assert not deployment.kuntur("user", "add", account_name(), "--admin", "-o", "me.json").stderr
    assert deployment.kuntur("run", "--", "echo", "hello", pool="me.json").stdout == "hello\n"
    for command in ("ps", "down"):
        assert "on their own" in deployment.kuntur(command).stdout

    def health():
        return deployment.kuntur("health", "schedd", pool="tickets/schedd", check=False)

    eventually(lambda: health().returncode == 0)
    server.kill()
    eventually(lambda: health().stdout == "The schedd has lost the bus.\n")
    for service in services:
        service.terminate()
    assert [service.wait(60) for service in services] == [0] * len(services)
    assert health().stdout.startswith("No schedd runs from")


def test_sigterm_stops_a_service_that_is_still_waiting(deployment):
    without_ticket = deployment.serve("schedd", pool="nothing.json")
    deployment.init("--tickets", "tickets")
    without_bus = deployment.serve("startd")
    deployment.await_log("schedd", "waiting for the ticket")
    deployment.await_log("startd", "nothing listens there")
    for service in (without_ticket, without_bus):
        service.terminate()
        assert service.wait(60) == 0
    assert "Traceback" not in deployment.log("schedd") + deployment.log("startd")


SWALLOWS_SIGTERM = """
import asyncio, contextlib, os, signal, sys
from pathlib import Path
from kuntur_bus import service
from kuntur_pool.tickets import read_ticket

class Careless:
    async def start(self):
        os.kill(os.getpid(), signal.SIGTERM)
        for _ in range(2):
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Event().wait()

    async def stop(self):
        print("stopped in good order")

service._INSIST_S = 0.5
ticket = read_ticket(Path(sys.argv[1]))
sys.exit(service.run_service(ticket.servers, *ticket.credentials, lambda _: Careless()))
"""


def test_sigterm_is_not_lost_if_a_starting_service_swallows_it(deployment):
    deployment.init("--tickets", "tickets", scheme="nats")
    deployment.start_servers()
    command = [sys.executable, "-c", SWALLOWS_SIGTERM, "tickets/startd/ticket.json"]
    output = subprocess.check_output(command, cwd=deployment.folder, text=True, timeout=60)
    assert output == "stopped in good order\n"
