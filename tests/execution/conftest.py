import http.server
import threading

import pytest

from tests.execution.rig import Rig


@pytest.fixture
def rig(nats_only, tmp_path):
    rig = Rig(nats_only, tmp_path)
    yield rig
    rig.close()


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
