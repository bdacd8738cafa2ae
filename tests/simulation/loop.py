"""An asyncio loop on one simulated process's clock, so that real shell code runs unchanged."""

import asyncio
import itertools
from collections import deque

from kuntur_bus import clock

_MOST_CALLBACKS = 100_000


class _Task(asyncio.Task):
    """Sets of tasks are cancelled in the order of their hashes, which must not be addresses."""

    def __init__(self, work, loop, context):
        self._number = next(loop.task_numbers)
        super().__init__(work, loop=loop, context=context)

    def __hash__(self):
        return self._number


class Loop(asyncio.AbstractEventLoop):
    def __init__(self, process):
        self.task_numbers = itertools.count()
        self.process = process
        self._ready = deque()
        self._tasks = {}

    def run(self, action):
        """Calls it inside the loop, and goes on until every task waits."""
        real = clock.now, clock.monotonic
        clock.now, clock.monotonic = self.process.clock.now, self.time
        asyncio._set_running_loop(self)
        try:
            action()
            for _ in range(_MOST_CALLBACKS):
                if not self._ready:
                    return
                if not (handle := self._ready.popleft()).cancelled():
                    handle._run()
            self.process.world.require(False, f"{self.process.id} spins")
        finally:
            asyncio._set_running_loop(None)
            clock.now, clock.monotonic = real

    def close(self):
        """Otherwise the garbage collector would unwind the tasks, at a time of its choosing."""
        while self._tasks:
            self.run(lambda: [task.cancel() for task in self._tasks])

    def time(self):
        return self.process.clock.now().mono

    def call_soon(self, callback, *args, context=None):
        self._ready.append(handle := asyncio.Handle(callback, args, self, context))
        return handle

    def call_later(self, delay, callback, *args, context=None):
        return self.call_at(self.time() + delay, callback, *args, context=context)

    def call_at(self, when, callback, *args, context=None):
        handle = asyncio.TimerHandle(when, callback, args, self, context)
        delay_s = self.process.clock.until(when) + 1e-6
        self.process.after(delay_s, lambda: handle.cancelled() or self.run(handle._run))
        return handle

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coro, *, name=None, context=None):
        task = _Task(coro, self, context)
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)
        return task

    def call_exception_handler(self, context):
        self.process.fail(f"{context['message']}: {context.get('exception')!r}")

    def get_debug(self):
        return False

    def _timer_handle_cancelled(self, handle):
        pass
