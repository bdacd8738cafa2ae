import contextlib
import http.server
import tempfile
import threading
from pathlib import Path

import pytest

from kuntur_startd.cgroups import own_cgroup
from tests.execution.rig import Rig


@pytest.fixture
def make_rig(nats_only, tmp_path):
    with contextlib.ExitStack() as stack:

        def make(folder=tmp_path, **knobs):
            return stack.enter_context(contextlib.closing(Rig(nats_only, folder, **knobs)))

        yield make


@pytest.fixture
def folder():
    """One that other accounts can enter, unlike pytest's own."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def rig(make_rig):
    return make_rig()


@pytest.fixture
def cgroup_rig(make_rig):
    if not own_cgroup():
        pytest.skip("this process has no writable cgroup of version 2")
    return make_rig()


@pytest.fixture(params=["cgroup", "tracing"])
def either_rig(request, make_rig):
    is_cgroup = request.param == "cgroup"
    rig = request.getfixturevalue("cgroup_rig") if is_cgroup else make_rig(BASE_CGROUP="")
    assert rig.runner.facilities.attributes["ProcessTracking"] == request.param
    return rig


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        name = self.path.partition("?")[0][1:]
        body = f"{self.path} {self.headers['Authorization']}\n".encode()
        busy = name == "busy" and self.server.asked.count(self.path) == 1
        self.send_response(503 if busy else {"gone": 404, "moved": 302, "ftp": 302}.get(name, 200))
        self.send_header("Location", "ftp://127.0.0.1:1/x" if name == "ftp" else "/new")
        self.send_header("Content-Length", len(body) + 10 * (name == "short"))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    """Starts a web server on loopback, and gives its host and port."""
    servers = []

    def start(context=None):
        servers.append(server := http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.asked = []
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        return f"127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
