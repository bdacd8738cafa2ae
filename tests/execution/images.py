"""A tiny image made of busybox, as a folder, in Docker, and in a registry on this machine."""

import gzip
import hashlib
import io
import json
import platform
import shutil
import subprocess
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

_TYPES = "application/vnd.docker."


def docker(*arguments, **options):
    done = subprocess.run(["docker", *arguments], capture_output=True, check=True, **options)
    return done.stdout.decode().strip()


def make_folder(root):
    busybox = shutil.which("busybox")
    if not busybox or not subprocess.run(["ldd", busybox], capture_output=True).returncode:
        pytest.skip("a test image needs a static busybox, such as Debian's busybox-static")
    for name in ("bin", "dev", "etc", "proc", "sys", "tmp", "var/tmp"):
        (root / name).mkdir(parents=True)
    shutil.copy(busybox, root / "bin/busybox")
    for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
        (root / "bin" / name).symlink_to("busybox")
    (root / "etc/image").write_text("the test image\n")
    return root


def as_tar(root):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        tar.add(root, ".")
    return packed.getvalue()


def registry(layer):
    """A server on loopback, not yet serving, that has this as the image `served`."""
    blobs = {}

    def blob(kind, data):
        blobs[digest := f"sha256:{hashlib.sha256(data).hexdigest()}"] = data
        return {"mediaType": _TYPES + kind, "size": len(data), "digest": digest}

    config = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "config": {"Entrypoint": ["/bin/echo", "entered"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": _TYPES + "distribution.manifest.v2+json",
        "config": blob("container.image.v1+json", json.dumps(config).encode()),
        "layers": [blob("image.rootfs.diff.tar.gzip", gzip.compress(layer, 1))],
    }
    blobs["latest"] = blobs[blob("", json.dumps(manifest).encode())["digest"]]
    unknown = json.dumps({"errors": [{"code": "MANIFEST_UNKNOWN", "message": "no such image"}]})

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            data = blobs.get(self.path.rpartition("/")[2]) if "/served/" in self.path else None
            self.send_response(200 if data or self.path == "/v2/" else 404)
            self.send_header("Content-Type", manifest["mediaType"] if data else "application/json")
            self.send_header("Content-Length", str(len(data := data or unknown.encode())))
            self.end_headers()
            self.wfile.write(data if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)
