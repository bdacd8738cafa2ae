"""The program of the router's deputy."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

from kuntur_config.hooks import unfitness
from kuntur_config.running import run_program
from kuntur_job_router.deputy import workdirs
from kuntur_job_router.deputy.calls import Answer, Call, Finished, NotStarted, Run
from kuntur_job_router.deputy.session import kill_followers
from kuntur_pool.deputy import serve
from kuntur_pool.launching import diagnose, forget_inheritance
from kuntur_proto.reasons import clip

_MOST_PROGRAMS = 1024
"""Threads are made as they are needed. The router keeps to limits of its own, which are lower."""


class RouterDuty:
    def __init__(self) -> None:
        self._watchers = ThreadPoolExecutor(_MOST_PROGRAMS)

    async def answer(self, call: Call) -> Answer:
        if not isinstance(call, Run):
            return await asyncio.to_thread(workdirs.answer, call)
        return await asyncio.get_running_loop().run_in_executor(self._watchers, _run, call)

    def abandon(self) -> None:
        kill_followers(os.getpid())


def _run(call: Run) -> Finished | NotStarted:
    argv = [os.fsdecode(word) for word in call.argv]
    if call.is_hook and (fault := unfitness(argv[0])):
        return NotStarted(fault)
    try:
        ran = run_program(
            argv,
            stdin=call.stdin,
            timeout_s=call.timeout_s,
            max_output_bytes=call.max_output_bytes,
            cwd=os.fsdecode(call.cwd),
            environ={os.fsdecode(k): os.fsdecode(v) for k, v in call.environment.items()},
        )
    except ValueError as error:
        return NotStarted(clip(f"its arguments or environment are malformed: {error}"))
    except OSError as error:
        if error.filename not in (None, argv[0]):
            return NotStarted(clip(f"cannot enter '{error.filename}': {error.strerror}"))
        return NotStarted(clip(diagnose(call.argv[0], error.errno or 0) or str(error.strerror)))
    return Finished(ran)


if __name__ == "__main__":
    forget_inheritance()
    serve(Call, lambda notify: RouterDuty())
