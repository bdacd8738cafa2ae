"""The supervisor that `kuntur up --detach` leaves behind. It reports on a pipe how it has fared."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from kuntur_classad import InputError
from kuntur_pool.directory import PoolDirectory, PoolError
from kuntur_pool.keeper import Keeper
from kuntur_pool.roster import READY


def supervise(path: str, nats_program: str, descriptor: str) -> int:
    untold = [int(descriptor)]

    def tell() -> None:
        with os.fdopen(untold.pop(), "wb") as pipe:
            pipe.write(READY)

    # The caller reaps the parent at once, and is left with no child to look after.
    if os.fork():
        os._exit(0)
    try:
        with suppress(BrokenPipeError):
            Keeper(PoolDirectory(Path(path)), Path(nats_program)).run(tell)
    except (PoolError, InputError) as error:
        print(error, file=sys.stderr)
        if untold:
            # The pipe closes only with this process, so the listener finds its lock free.
            with suppress(BrokenPipeError), open(untold.pop(), "wb", closefd=False) as pipe:
                pipe.write(os.fsencode(str(error)))
        return 1
    return 0


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit("this module is started by 'kuntur up'; use that or 'kuntur serve'")
    sys.exit(supervise(*sys.argv[1:]))
