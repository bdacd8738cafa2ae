"""Tests wait for a condition, never for a length of time."""

import inspect
import time


def eventually(condition, timeout_s=30):
    """Calls `condition` until it returns something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            wanted = (
                inspect.getsource(condition).strip() if inspect.isfunction(condition) else condition
            )
            raise AssertionError(f"still {value!r} after {timeout_s} s: {wanted}")
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, 0.2)
    return value
