"""The handle of one submission."""

from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from kuntur.ads import Ad
from kuntur.waiting import Delivery, Result
from kuntur_classad import Diagnostic
from kuntur_proto.commands import Acted, Edited, Tally
from kuntur_proto.events import Event
from kuntur_proto.jobs import JobId
from kuntur_proto.why import Explanation

if TYPE_CHECKING:
    from kuntur.client import Client


class Cluster:
    """Jobs `id.0` to `id.(size - 1)`. Its methods are the client's, for these jobs."""

    id: int
    size: int
    warnings: tuple[Diagnostic, ...]

    def __init__(
        self, client: "Client", id: int, size: int, warnings: tuple[Diagnostic, ...]
    ) -> None:
        self._client = client
        self.id = id
        self.size = size
        self.warnings = warnings

    def __repr__(self) -> str:
        return f"<Cluster {self.id}: {self.size} job{'s' * (self.size != 1)}>"

    async def jobs(self, *, attributes: Sequence[str] | None = None) -> list[Ad]:
        """From the queue and history together, in the order of their ids."""
        return await self._client._jobs(self.id, attributes)

    async def count(self) -> Tally:
        """How many are in each state."""
        return await self._client.count(self.id)

    async def hold(self, reason: str = "") -> Acted:
        return await self._client.act("hold", self.id, reason=reason)

    async def release(self, reason: str = "") -> Acted:
        return await self._client.act("release", self.id, reason=reason)

    async def remove(self, reason: str = "") -> Acted:
        return await self._client.act("remove", self.id, reason=reason)

    async def edit(self, attributes: Mapping[str, object]) -> Edited:
        """Sets attributes in all that are in the queue, or in none."""
        return await self._client.edit(self.id, attributes)

    async def wait(
        self,
        *,
        timeout_s: float | None = None,
        progress: bool | Callable[[Tally], object] = False,
    ) -> Result:
        """Until none is idle or running. See `Client.wait`."""
        return await self._client.wait(self.id, timeout_s=timeout_s, progress=progress)

    async def why(self, proc: int = 0) -> Explanation:
        """Why that job is where it is."""
        return await self._client.why(JobId(self.id, proc))

    async def fetch(self) -> Delivery:
        """Puts in place the outputs that are in the spool by now."""
        return await self._client.fetch(self.id)

    def events(
        self, *, cursor: str | None = None, types: Sequence[str] = (), follow: bool = False
    ) -> AsyncGenerator[tuple[str, Event], None]:
        """After `cursor`, else from the submission on. With `follow` they never end."""
        since = 0.0 if cursor is None else None
        return self._client.events(
            cursor=cursor, since=since, ids=self.id, types=types, follow=follow
        )
