"""Makes .venv-tools, which holds the workflow tools: python -m tests.tools.environment.

Kuntur is there too, for its bindings. HTCondor's are left out, so no test can use them by mistake.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PINS = Path(__file__).with_name("requirements.txt")
VENV = ROOT / ".venv-tools"
INSTALLED = VENV / "installed-from"


def ensure():
    """The folder of its programs."""
    parts = [os.fsencode(ROOT), PINS.read_bytes(), (ROOT / "pyproject.toml").read_bytes()]
    fingerprint = hashlib.sha256(b"\0".join(parts)).hexdigest()
    with PINS.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (INSTALLED.exists() and INSTALLED.read_text() == fingerprint):
            uv("venv", "--clear", "--python", sys.executable, VENV)
            install = ("pip", "install", "--python", VENV, "--no-deps")
            uv(*install, "--require-hashes", "--requirements", PINS)
            uv(*install, "--no-build-isolation", "--editable", ROOT)
            INSTALLED.write_text(fingerprint)
    return VENV / "bin"


def install_apart(pins, folder):
    """Into a folder for PYTHONPATH: for packages that have wheels for few machines."""
    pinned = ("--python", sys.executable, "--require-hashes", "--requirements", pins)
    try:
        uv("pip", "install", "--target", folder, "--only-binary", ":all:", *pinned)
    except subprocess.CalledProcessError:
        sys.exit(f"cannot install {pins}: that needs the network, and wheels for this machine")


def uv(*arguments):
    # It trusts the machine's certificates only when told to.
    environ = {**os.environ, "UV_NATIVE_TLS": "1"}
    subprocess.run(
        [Path(sys.executable).with_name("uv"), "-q", *arguments], env=environ, check=True
    )


if __name__ == "__main__":
    ensure()
