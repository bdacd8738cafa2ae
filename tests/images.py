"""Debian images for tests, built from this machine's apt mirror, so that none need be pulled.

An image's tag is a digest of its recipe: it is built once, and again when the recipe changes.
"""

import fcntl
import hashlib
import os
import shutil
import ssl
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

SUITE = "trixie"
_AUTHORITIES = "usr/local/share/ca-certificates/build-machine.crt"
_BASE_FILES = {
    "etc/apt/apt.conf.d/tests": 'APT::Install-Recommends "false";\nAcquire::Languages "none";\n'
    f'Acquire::https::CaInfo "/{_AUTHORITIES}";\n',
    "etc/dpkg/dpkg.cfg.d/tests": "force-unsafe-io\n"
    + "".join(f"path-exclude /usr/share/{name}/*\n" for name in ("doc", "man", "locale")),
    "usr/sbin/policy-rc.d": "#!/bin/sh\nexit 101\n",  # installing a package starts nothing
}
_PROXIES = ("http_proxy", "https_proxy", "no_proxy")


def has_engine():
    found = shutil.which("docker")
    return bool(found) and not subprocess.run([found, "info"], capture_output=True).returncode


def docker(*arguments, **options):
    return _run("docker", *arguments, **options)


def base():
    """The tag of a minimal Debian 13. Building it takes root and debootstrap."""
    return _cached("debian", repr((SUITE, _BASE_FILES)), _bootstrap)


@dataclass(frozen=True)
class Image:
    """The base, with these packages, and then these lines of a Dockerfile."""

    name: str
    packages: tuple = ()
    steps: tuple = ()

    def tag(self):
        """Builds the image if need be, or waits for whoever is building it."""
        install = (
            "RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes "
            f"{' '.join(self.packages)} && apt-get clean && rm -r /var/lib/apt/lists/*"
        )
        recipe = "\n".join([f"FROM {base()}", *([install] if self.packages else []), *self.steps])
        proxies = [f"--build-arg={name}" for name in _PROXIES if name in os.environ]

        def build(tag):
            options = ["--force-rm", "--network=host", *proxies, "--tag", tag]
            docker("build", *options, "-", input=recipe.encode())

        return _cached(self.name, recipe, build)


def _cached(name, recipe, build):
    tag = f"kuntur-test-{name}:{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    lock = Path(tempfile.gettempdir(), f"{tag}.{os.getuid()}.lock")
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        if not docker("images", "--quiet", tag):
            build(tag)
    return tag


def _bootstrap(tag):
    # In /var/tmp, as /tmp is often mounted without devices.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        root = Path(folder, "root")
        for name, text in _BASE_FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        (root / "usr/sbin/policy-rc.d").chmod(0o755)
        # In its own mount namespace, an interrupted debootstrap leaves nothing mounted.
        _run("unshare", "--mount", "debootstrap", "--variant=minbase", SUITE, root, *_mirror())
        (root / _AUTHORITIES).parent.mkdir(parents=True, exist_ok=True)
        if authorities := ssl.get_default_verify_paths().cafile:
            shutil.copy(authorities, root / _AUTHORITIES)
        for package in root.glob("var/cache/apt/archives/*.deb"):
            package.unlink()
        _run("tar", "--create", "--numeric-owner", "--file", f"{root}.tar", "-C", root, ".")
        docker("import", "--change", 'CMD ["bash"]', f"{root}.tar", tag)


def _mirror():
    """Where this machine gets Debian. Elsewhere, debootstrap has a default."""
    asked = ("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    return _run(*asked).split()[:1]


def _run(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace")[-4000:]
        raise RuntimeError(f"{' '.join(map(str, command))} exited {done.returncode}:\n{said}")
    return done.stdout.decode().strip()
