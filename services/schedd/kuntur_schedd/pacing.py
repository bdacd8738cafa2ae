"""Carrying out long `Work` a slice at a time, each in its sender's turn."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from kuntur_bus.clock import monotonic
from kuntur_bus.lobby import Lobby
from kuntur_proto.subjects import Principal
from kuntur_schedd.work import Work

T = TypeVar("T")

_SLICE_S = 0.02


async def pace(
    work: Work[T], sender: Principal, lobby: Lobby, settled: Callable[[], Awaitable[None]]
) -> T:
    """`settled` returns when what the slices so far have done is stored, so nothing piles up."""
    until = monotonic() + _SLICE_S
    try:
        pause = next(work)
        while True:
            result = None
            if pause:
                try:
                    result = await lobby.aside(sender, pause)
                except Exception as error:
                    pause = work.throw(error)
                    continue
            if monotonic() > until:
                await settled()
                await lobby.next_turn(sender)
                until = monotonic() + _SLICE_S
            pause = work.send(result)
    except StopIteration as done:
        outcome: T = done.value
        return outcome
    finally:
        work.close()
