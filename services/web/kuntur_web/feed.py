"""The latest events. One reader serves all who look, and stops soon after the last has left."""

import asyncio
import itertools
import time
from collections import deque
from contextlib import aclosing
from pathlib import Path

import kuntur
from kuntur_web.pool import PATIENCE_S, Json, Query

_KEPT = 100
"""Of each type, so that a flood of starts does not wash out the one hold."""
_LINGER_S = 10.0
_BACKLOGS_S = (5, 60, 600, 3600, 86_400)
_LONGEST_BACKLOG = 2000


def as_json(event: kuntur.Event) -> Json:
    return {
        "key": f"{event.source} {event.id}",
        "type": event.type.removeprefix("kuntur."),
        "subject": event.subject,
        "time": event.time,
        "data": event.data,
    }


class Feed:
    def __init__(self, ticket: Path) -> None:
        self._client = kuntur.Client(ticket, patience_s=PATIENCE_S)
        self._kept: dict[str, deque[tuple[int, kuntur.Event]]] = {}
        self._numbers = itertools.count()
        self._reader: asyncio.Task[None] | None = None
        self._deadline: asyncio.TimerHandle | None = None
        self._starting = asyncio.Lock()

    async def aclose(self) -> None:
        if self._reader:
            self._reader.cancel()
        await self._client.close()

    async def latest(self, query: Query) -> Json:
        """The newest first. `types` has parts of types, as `kuntur events --type` takes them."""
        async with self._starting:
            if self._reader and self._reader.done():
                ended, self._reader = self._reader, None
                if not ended.cancelled():
                    ended.result()
            if self._reader is None:
                self._reader = asyncio.create_task(self._follow(*await self._catch_up()))
            if self._deadline:
                self._deadline.cancel()
            self._deadline = asyncio.get_running_loop().call_later(_LINGER_S, self._reader.cancel)
        parts = query.get("types", "").split() or ["kuntur"]
        wanted = [
            entry
            for kind, entries in self._kept.items()
            if any(f".{part}." in f".{kind}." for part in parts)
            for entry in entries
        ]
        wanted.sort(key=lambda entry: (entry[1].time, entry[0]), reverse=True)
        unique = {(event.source, event.id): event for _, event in wanted[:_KEPT]}
        return {"events": list(map(as_json, unique.values()))}

    async def _catch_up(self) -> tuple[str | None, float]:
        """Looks ever further back until it has a page of events. Gives the place to go on from."""
        now = time.time()
        backlog: list[tuple[str, kuntur.Event]] = []
        since = now - _BACKLOGS_S[0]
        for backlog_s in _BACKLOGS_S:
            found = await self._read(now - backlog_s)
            if found is None:
                break
            backlog, since = found, now - backlog_s
            if len(backlog) >= _KEPT:
                break
        self._kept.clear()
        for _, event in backlog:
            self._keep(event)
        return backlog[-1][0] if backlog else None, since

    async def _read(self, since: float) -> list[tuple[str, kuntur.Event]] | None:
        """None if there are too many."""
        found = []
        async with aclosing(self._client.events(since=since)) as events:
            async for entry in events:
                found.append(entry)
                if len(found) > _LONGEST_BACKLOG:
                    return None
        return found

    async def _follow(self, cursor: str | None, since: float) -> None:
        events = self._client.events(cursor=cursor, since=None if cursor else since, follow=True)
        async with aclosing(events):
            async for _, event in events:
                self._keep(event)

    def _keep(self, event: kuntur.Event) -> None:
        kept = self._kept.setdefault(event.type, deque(maxlen=_KEPT))
        kept.append((next(self._numbers), event))
