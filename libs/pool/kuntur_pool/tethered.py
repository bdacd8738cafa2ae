"""The supervisor of a temporary pool, which ends and deletes it when its standard input closes.

Its one word on standard output is a pickle: None once the pool is ready, or why it is not.
"""

import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

from kuntur_classad import InputError
from kuntur_pool import supervisor
from kuntur_pool.directory import PoolDirectory, PoolError
from kuntur_pool.trees import remove_tree


def main(path: Path) -> None:
    word = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a plugin may print

    def tell(failure: Exception | None = None) -> None:
        with suppress(BrokenPipeError):
            word.write(pickle.dumps(failure))

    def stop_when_orphaned() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        threading.Thread(target=stop_when_orphaned, daemon=True).start()
        supervisor.up(PoolDirectory(path), detach=False, ready=tell)
    except (PoolError, InputError) as error:
        tell(error)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        remove_tree(os.fsencode(path))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
