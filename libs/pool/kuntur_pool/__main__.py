"""The processes that `kuntur up` starts. Each reports on a pipe that it is ready."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from kuntur_classad import InputError
from kuntur_pool.directory import PoolDirectory, PoolError
from kuntur_pool.roster import READY


class _Starter:
    """Whoever waits at the other end of the pipe. It is told once; a restart has no pipe."""

    def __init__(self, *pipe: str) -> None:
        self._pipes = [int(descriptor) for descriptor in pipe]

    def tell(self) -> None:
        if self._pipes:
            with os.fdopen(self._pipes.pop(), "wb") as pipe:
                pipe.write(READY)

    def tell_if_there(self) -> None:
        with suppress(BrokenPipeError):
            self.tell()

    def tell_last(self, answer: bytes) -> None:
        """The pipe closes only with this process, so the listener finds its lock free."""
        if self._pipes:
            with suppress(BrokenPipeError), open(self._pipes.pop(), "wb", closefd=False) as pipe:
                pipe.write(answer)


def main(arguments: list[str]) -> int:
    starter = _Starter(*arguments[3:])
    try:
        match arguments[:3]:
            case ["serve", role, name]:
                from kuntur_pool.serving import serve

                return serve(role, name, ready=starter.tell_if_there)
            case ["supervise", path, nats_program]:
                from kuntur_pool.keeper import Keeper

                # The caller reaps the parent at once, and is left with no child to look after.
                if os.fork() == 0:
                    with suppress(BrokenPipeError):
                        Keeper(PoolDirectory(Path(path)), Path(nats_program)).run(starter.tell)
                return 0
    except (PoolError, InputError) as error:
        print(error, file=sys.stderr)
        if arguments[0] == "supervise":
            starter.tell_last(os.fsencode(str(error)))
        return 1
    print("this module is started by `kuntur up`; use that or `kuntur serve`", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
