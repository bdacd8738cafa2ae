"""Where nats-server can be had without root: Debian's archive, or its makers' release."""

import hashlib
import io
import os
import platform
import shutil
import subprocess
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from kuntur_pool.errors import PoolError

_SUITE = "trixie"
"""Debian 13. Its build also runs on Debian 12, whose own is too old."""
_APT_S = 300
_SOCKET_S = 30
_MAX_ARCHIVE_BYTES = 64 << 20

# The machine's proxies and trusted keys apply; its lists, caches and hooks are left alone.
_APT_CONFIG = """\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Default-Release;
Acquire::Languages "none";
Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";
Acquire::AllowInsecureRepositories "false";
APT::Get::AllowUnauthenticated "false";
APT::Update::Error-Mode "any";
"""


class Release(NamedTuple):
    url: str
    version: str
    builds: Mapping[str, tuple[str, str]]
    """By `uname -m`: the makers' name for that processor, and the archive's SHA-256."""


# The checksums are those that the makers' own container image is built with (nats-io/nats-docker).
RELEASE = Release(
    "https://github.com/nats-io/nats-server/releases/download",
    "2.12.15",
    {
        "x86_64": ("amd64", "58ab8131f819263897e2fc38e503e1b755b63bcafeecc7d12582487df48ca15e"),
        "aarch64": ("arm64", "b724db99fefbf8f5c808baa82819ee50350aee9734017e4a478f7e545cef3ab6"),
        "ppc64le": ("ppc64le", "56447e72ec0551fa27a4368388dee475e028d4d5de6d97a802d944c6f278cf1e"),
        "s390x": ("s390x", "5db960be875da499f1354f41c0a7780303fb9644cf62d35022677e77b4178029"),
    },
)


def from_debian(scratch: Path) -> Path:
    """apt checks the archive's signature, and the package against it."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise PoolError("this machine has no apt")
    problem = "apt's sources name no Debian mirror"
    for number, mirror in enumerate(_debian_mirrors(scratch)):
        try:
            return _from_mirror(mirror, scratch / str(number))
        except PoolError as error:
            problem = str(error)
    raise PoolError(problem)


def _debian_mirrors(scratch: Path) -> list[str]:
    """Sources of this Debian release's main part. That needs no `apt-get update` to have run."""
    codename = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
    if platform.freedesktop_os_release()["ID"] != "debian":
        return []
    targets = _run(
        scratch,
        *("apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"),
        *("Component: main", "Identifier: Packages"),
    )
    sources = (line.split(" ", 1) for line in targets.splitlines())
    suites = (codename, "stable", "oldstable", "testing", "unstable", "sid")
    return list(dict.fromkeys(uri for suite, uri in sources if suite in suites))


def _from_mirror(mirror: str, folder: Path) -> Path:
    (folder / "lists" / "partial").mkdir(parents=True)
    (folder / "apt.conf").write_text(_APT_CONFIG)
    keyring = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
    signed_by = f"[signed-by={keyring}]" if keyring.exists() else ""
    (folder / "sources.list").write_text(f"deb {signed_by} {mirror} {_SUITE} main\n")
    places = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": os.devnull,
        "Dir::Etc::Preferences": os.devnull,
        "Dir::Etc::PreferencesParts": os.devnull,
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": os.devnull,
        "Dir::Cache": folder,
    }
    apt = ["apt-get", "-qq", "-c", "apt.conf", *(f"-o{key}={at}" for key, at in places.items())]
    _run(folder, *apt, "update")
    _run(folder, *apt, "download", "nats-server")
    _run(folder, "dpkg-deb", "--extract", *map(str, folder.glob("*.deb")), "unpacked")
    return folder / "unpacked/usr/sbin/nats-server"


def _run(folder: Path, *command: str) -> str:
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_APT_S,
        )
    except subprocess.TimeoutExpired:
        raise PoolError(f"{command[0]} did not finish within {_APT_S} s") from None
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if not line.startswith(("W:", "N:"))]
        raise PoolError(f"{command[0]} failed: {' '.join(errors)}")
    return done.stdout


def from_makers(scratch: Path, release: Release = RELEASE) -> Path:
    if platform.machine() not in release.builds:
        raise PoolError(f"no checksum is pinned for {platform.machine()}")
    processor, checksum = release.builds[platform.machine()]
    name = f"nats-server-v{release.version}-linux-{processor}"
    url = f"{release.url}/v{release.version}/{name}.tar.gz"
    archive = _download(url)
    if (found := hashlib.sha256(archive).hexdigest()) != checksum:
        raise PoolError(f"{url} has the SHA-256 {found}, not the pinned {checksum}")
    program = scratch / "nats-server"
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        member = tar.extractfile(f"{name}/nats-server")
        assert member is not None
        program.write_bytes(member.read())
    program.chmod(0o755)
    return program


def _download(url: str) -> bytes:
    # These are slow to load, and needed once on a machine.
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        with urlopen(url, timeout=_SOCKET_S) as response:
            data: bytes = response.read(_MAX_ARCHIVE_BYTES)
    except (OSError, HTTPException) as error:
        raise PoolError(f"cannot download {url}: {getattr(error, 'reason', error)}") from None
    return data
