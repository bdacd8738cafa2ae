"""The program of the startd's deputy."""

import ctypes
import os
import signal

from kuntur_pool.deputy import Notify, serve
from kuntur_startd.deputy.calls import Call
from kuntur_startd.deputy.jobs import JobDuty

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36


def _forget_inheritance() -> None:
    """Jobs start alike however the startd was started, such as under nohup."""
    os.umask(0o022)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def _take_office(notify: Notify) -> JobDuty:
    # A process that has changed its uid is not dumpable, which would hide our mark.
    for option in (_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER):
        if ctypes.CDLL(None, use_errno=True).prctl(option, 1, 0, 0, 0):
            raise OSError(ctypes.get_errno(), f"prctl {option} has failed")
    return JobDuty(notify)


if __name__ == "__main__":
    _forget_inheritance()
    serve(Call, _take_office)
