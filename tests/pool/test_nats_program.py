"""Finding nats-server. Scripts that only answer --version stand for other releases."""

import hashlib
import http.server
import io
import platform
import shutil
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from kuntur_config import load_config
from kuntur_pool import nats_sources
from kuntur_pool.directory import PoolError
from kuntur_pool.nats_program import find_nats_server
from kuntur_pool.nats_sources import Release, from_makers

NO_SETTING = load_config(None, environ={})
ARCHIVE = "v2.12.0/nats-server-v2.12.0-linux-cpu.tar.gz"

needs_none_installed = pytest.mark.skipif(
    Path("/usr/sbin/nats-server").exists(), reason="the machine's own nats-server would be found"
)


def script(version):
    return f"#!/bin/sh\necho 'nats-server: v{version}'\n".encode()


def program(folder, version):
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / "nats-server").write_bytes(script(version))
    path.chmod(0o755)
    return path


def setting(path):
    return load_config(None, environ={"_CONDOR_NATS_SERVER": str(path)})


@pytest.fixture
def cached(monkeypatch, tmp_path):
    """Where the program will be kept, on a machine that has none."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/kuntur" / platform.machine() / "nats-server"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A web server on loopback, with its `folder`, `url` and the paths `asked` of it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            server.asked.append(self.path)

    handler = partial(Handler, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.folder, server.asked = tmp_path / "site", []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def publish(site, checksum=None):
    """The sources of a machine that can reach only this release."""
    (archive := site.folder / ARCHIVE).parent.mkdir(parents=True)
    member = tarfile.TarInfo("nats-server-v2.12.0-linux-cpu/nats-server")
    member.size = len(script("2.12.0"))
    with tarfile.open(archive, "w:gz") as tar:
        tar.addfile(member, io.BytesIO(script("2.12.0")))
    checksum = checksum or hashlib.sha256(archive.read_bytes()).hexdigest()
    release = Release(site.url, "2.12.0", {platform.machine(): ("cpu", checksum)})
    return [("Debian", nats_sources.from_debian), ("makers", partial(from_makers, release=release))]


def test_setting_comes_before_path(cached, tmp_path):
    program(tmp_path / "bin", "2.14.0")
    named = program(tmp_path / "opt", "2.10.27")
    assert find_nats_server(setting(named), []) == named


@pytest.mark.parametrize(
    ("version", "complaint"),
    [("2.10.26", "too old"), ("2.9.100", "too old"), ("?", "does not answer"), (None, "No such")],
)
def test_unfit_setting_is_refused_rather_than_passed_over(cached, tmp_path, version, complaint):
    program(tmp_path / "bin", "2.14.0")
    named = program(tmp_path / "opt", version) if version else tmp_path / "missing"
    with pytest.raises(PoolError, match=f"_CONDOR_NATS_SERVER: .*{complaint}"):
        find_nats_server(setting(named), [])


def test_old_program_on_path_does_not_hide_a_new_one(cached, tmp_path, monkeypatch):
    old, new = program(tmp_path / "a", "2.9.10"), program(tmp_path / "b", "2.11.0-RC.1")
    monkeypatch.setenv("PATH", f"{old.parent}:{new.parent}")
    assert find_nats_server(NO_SETTING, []) == new


@needs_none_installed
def test_release_is_downloaded_once_however_many_ask_at_once(cached, site):
    program(cached.parent, "2.9.0")
    sources = publish(site)
    with ThreadPoolExecutor(4) as threads:
        found = set(threads.map(lambda _: find_nats_server(NO_SETTING, sources), range(4)))
    assert found == {cached}
    assert cached.read_bytes() == script("2.12.0")
    assert site.asked == [f"/{ARCHIVE}"]


@needs_none_installed
def test_release_with_another_checksum_is_not_kept(cached, site):
    with pytest.raises(PoolError, match=f"not the pinned {'0' * 64}"):
        find_nats_server(NO_SETTING, publish(site, "0" * 64))
    assert [path.name for path in cached.parent.iterdir()] == ["lock"]


@needs_none_installed
def test_last_resort_says_what_was_tried_and_what_to_install(cached, site, tmp_path):
    old = program(tmp_path / "bin", "2.9.10")
    sources = publish(site)
    (site.folder / ARCHIVE).unlink()
    with pytest.raises(PoolError) as refusal:
        find_nats_server(NO_SETTING, sources)
    assert str(refusal.value).splitlines() == [
        "Kuntur needs nats-server 2.10.27 or later, and found none:",
        f"  {old} is version 2.9.10, which is too old",
        "  Debian: this machine has no apt",
        f"  makers: cannot download {site.url}/{ARCHIVE}: File not found",
        "Install it (https://nats.io/download), and put it on PATH or name it in NATS_SERVER.",
    ]


@pytest.mark.skipif(
    platform.freedesktop_os_release()["ID"] != "debian" or not shutil.which("apt-get"),
    reason="needs Debian's apt",
)
def test_mirror_is_the_machines_own_and_must_be_signed(site, tmp_path, monkeypatch):
    (release := site.folder / "dists/trixie/Release").parent.mkdir(parents=True)
    release.write_text("Codename: trixie\nComponents: main\n")
    (tmp_path / "sources.list").write_text(f"deb {site.url} stable main\n")
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc::SourceList "{tmp_path}/sources.list"; Dir::Etc::SourceParts "/dev/null";\n'
        'Acquire::http::Proxy::127.0.0.1 "DIRECT"; Acquire::AllowInsecureRepositories "true";\n'
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setenv("LC_ALL", "C")
    with pytest.raises(PoolError, match="is not signed"):
        nats_sources.from_debian(tmp_path)
    assert "/dists/trixie/Release" in site.asked
