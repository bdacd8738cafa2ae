"""Inputs from URLs, against servers of the test's own, and plugins that misbehave."""

import errno
import os
import ssl
import subprocess

import pytest

from kuntur_proto.jobs import Evicted, Exited
from tests.execution.rig import SLOT, TRANSFER, is_alive, pids_in, write
from tests.waiting import eventually

PLUGINS = """
import os, signal, subprocess

def tree(url, path):
    path.mkdir()
    (path / "said").write_text(f"{url} {os.environ['GREETING']}")

def crash(url, path):
    os.kill(os.getpid(), signal.SIGKILL)

def fail(url, path):
    raise KeyError(url)

def idle(url, path):
    pass

def hang(url, path):
    subprocess.run("(echo $$; echo $PPID) > $PIDS; exec sleep 600", shell=True)
"""
SCHEMES = ("tree", "crash", "fail", "idle", "hang", "absent")


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    entries = "".join(f"{scheme} = site_plugins:{scheme}\n" for scheme in SCHEMES)
    files = {
        "site_plugins.py": PLUGINS,
        "site_plugins-1.dist-info/METADATA": "Name: site_plugins\nVersion: 1\n",
        "site_plugins-1.dist-info/entry_points.txt": f"[kuntur.url_transfers]\n{entries}",
    }
    write(tmp_path / "site", files)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    monkeypatch.setitem(SLOT, "HasFileTransferPluginMethods", ",".join(SCHEMES))


def job(rig, urls, body="true", more=""):
    return rig.script(body, f"{TRANSFER}transfer_input_files = {urls}\noutput = out\n{more}")


def test_urls_arrive_under_their_last_name_and_do_not_come_back(rig, serve, tmp_path):
    host = serve()
    write(tmp_path, {"a b": "local\n"})
    urls = f"http://{host}/d/año?k=a/b, HTTP://me:p%40ss@{host}/own, http://me:x@{host}/moved"
    urls += f", http://{host}/busy, file://{tmp_path}/a%20b"
    ad = job(rig, urls, "cat año own moved busy a%20b -", f"input = http://{host}/stdin")
    ended = rig.run(ad)
    assert (ended.outcome, ended.outputs) == (Exited(0), ("_condor_stdout",))
    assert (rig.work / "out").read_text().splitlines() == [
        "/d/a%C3%B1o?k=a/b None",
        "/own Basic bWU6cEBzcw==",
        "/new None",
        "/busy None",
        "local",
        "/stdin None",
    ]


def test_https_needs_a_certificate_that_the_job_trusts(rig, serve, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    url = f"https://{serve(context)}/data"
    assert "certificate verify failed" in rig.run(job(rig, url)).outcome.reason
    rig.run(job(rig, url, "cat data", f"environment = SSL_CERT_FILE={certificate}"))
    assert (rig.work / "out").read_text() == "/data None\n"


def test_url_that_cannot_be_fetched_holds_the_job_and_shows_no_secret(rig, serve, tmp_path):
    host = serve()
    cases = {
        f"http://me:secret@{host}/gone?secret": (404, f"'http://{host}/gone' on the execute"),
        f"http://{host}/short": (errno.ECONNRESET, "with 10 bytes still to send"),
        f"http://{host}/ftp": (errno.EINVAL, "unknown url type: ftp"),
        f"http://{host}/d/..": (errno.EINVAL, "does not end in a file's name"),
        f"file://{tmp_path}/absent": (errno.ENOENT, "No such file"),
        f"file://{tmp_path}": (errno.EINVAL, "not a regular file"),
        "osdf:///a": (errno.EPROTONOSUPPORT, "no plugin for osdf; it has file, http, https"),
    }
    keys = [rig.launch(job(rig, url)) for url in cases]
    for key, (number, words) in zip(keys, cases.values(), strict=True):
        failed = rig.ended(key).outcome
        assert words in failed.reason
        assert (failed.code, failed.subcode, "secret" in failed.reason) == (13, number, False)
    assert rig.scratches() == []


def test_plugin_that_fails_holds_only_its_job(rig, plugins):
    cases = {
        "crash": "the crash plugin has crashed with signal 9",
        "fail": "the fail plugin has failed: KeyError: 'fail://h/f'",
        "idle": "the idle plugin made no file",
        "absent": "the URL transfer 'absent' of the package site-plugins cannot be loaded",
    }
    keys = [rig.launch(job(rig, f"{scheme}://h/f?secret")) for scheme in cases]
    rig.run(job(rig, "tree://h/d", "cat d/said", "environment = GREETING=hello"))
    assert (rig.work / "out").read_text() == "tree://h/d hello"
    for key, (scheme, words) in zip(keys, cases.items(), strict=True):
        assert f"'{scheme}://h/f' on the execute machine: {words}" in rig.ended(key).outcome.reason


@pytest.mark.parametrize("halted", [True, False])
def test_plugin_that_hangs_is_killed_with_its_children(rig, plugins, monkeypatch, halted):
    if not halted:
        monkeypatch.setitem(SLOT, "MaxFileTransferPluginLifetime", 4)
    key = rig.launch(job(rig, "hang://h/f", more=f"environment = PIDS={rig.work}/pids"))
    pids = pids_in(rig.work / "pids", 2)
    assert rig.run(rig.script("true", TRANSFER)).outcome == Exited(0)
    if halted:
        rig.halt(key, "it was removed")
        assert rig.ended(key).outcome == Evicted("it was removed")
    else:
        assert "more than 4 s (MAX_FILE_TRANSFER_PLUGIN_LIFETIME)" in rig.ended(key).outcome.reason
    eventually(lambda: not any(map(is_alive, pids)))
    assert rig.scratches() == []
