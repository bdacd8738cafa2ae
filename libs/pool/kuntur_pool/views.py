"""Telling whether two processes see the same files."""

import os
from pathlib import Path


def own_view() -> str:
    """The same for all processes of one boot, mount namespace and root. Empty if it is unknown."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        mounts, root = Path("/proc/self/ns/mnt").stat(), Path("/").stat()
    except OSError:
        return ""
    return f"{boot}/{mounts.st_ino}/{root.st_dev}.{root.st_ino}"


def is_here(path: bytes, inode: int) -> bool:
    """Device numbers differ between the machines that share a filesystem. Inodes do not."""
    try:
        return os.stat(path).st_ino == inode
    except (OSError, ValueError):
        return False
