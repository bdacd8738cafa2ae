"""The program of the startd's deputy."""

import ctypes

from kuntur_pool.deputy import Notify, serve
from kuntur_pool.launching import forget_inheritance
from kuntur_startd.deputy.calls import Call
from kuntur_startd.deputy.jobs import JobDuty

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36


def _take_office(notify: Notify) -> JobDuty:
    # A process that has changed its uid is not dumpable, which would hide our mark.
    for option in (_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER):
        if ctypes.CDLL(None, use_errno=True).prctl(option, 1, 0, 0, 0):
            raise OSError(ctypes.get_errno(), f"prctl {option} has failed")
    return JobDuty(notify)


if __name__ == "__main__":
    forget_inheritance()
    serve(Call, _take_office)
