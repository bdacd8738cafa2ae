"""The program of the startd's deputy."""

import os
import signal

from kuntur_pool.deputy import serve
from kuntur_startd.deputy.calls import Call
from kuntur_startd.deputy.jobs import JobDuty


def _forget_inheritance() -> None:
    """Jobs start alike however the startd was started, such as under nohup."""
    os.umask(0o022)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


if __name__ == "__main__":
    _forget_inheritance()
    serve(Call, JobDuty)
