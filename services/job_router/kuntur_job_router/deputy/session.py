"""A deputy leads a session, and nothing in that session outlives it."""

import contextlib
import os

from kuntur_config.running import kill_group


def kill_followers(leader: int) -> None:
    """Every process group of the session but the leader's own."""
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if os.getsid(pid) == leader and (group := os.getpgid(pid)) != leader:
                kill_group(group)
