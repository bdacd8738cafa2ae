"""Disks that fill up and directories that hang. A test that may not mount is skipped."""

import contextlib
import os
import shutil
import subprocess

import pytest


@contextlib.contextmanager
def _mounted(folder, kind, options, descriptors=()):
    command = ["mount", "--internal-only", "-t", kind, "-o", options, "none", folder]
    if subprocess.run(command, capture_output=True, pass_fds=descriptors).returncode:
        pytest.skip(f"mounting a {kind} is not allowed here")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", "--no-canonicalize", folder], check=True)


def small_disk(folder, size, mode=0o1777):
    return _mounted(folder, "tmpfs", f"size={size},mode={mode:o}")


@contextlib.contextmanager
def filled(disk):
    """For a `small_disk`."""
    total, used, _ = shutil.disk_usage(disk)
    ballast = disk / "ballast"
    subprocess.run(["mount", "-o", f"remount,size={used + (1 << 20)}", disk], check=True)
    try:
        with contextlib.suppress(OSError):
            ballast.write_bytes(bytes(2 << 20))
        yield
    finally:
        subprocess.run(["mount", "-o", f"remount,size={total}", disk], check=True)
        ballast.unlink()


@contextlib.contextmanager
def hanging(folder):
    """Covers it with a file system that never answers. Afterwards, what has waited fails."""
    try:
        server = os.open("/dev/fuse", os.O_RDWR)
    except OSError:
        pytest.skip("FUSE is not allowed here")
    try:
        options = f"fd={server},rootmode=40000,user_id=0,group_id=0,allow_other"
        with _mounted(folder, "fuse", options, [server]):
            yield
    finally:
        os.close(server)
