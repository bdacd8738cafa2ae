"""Writing committed notices to user logs. Each owner has a line of their own to wait in."""

import asyncio
import logging
from collections.abc import Callable

from kuntur_bus.courier import Courier
from kuntur_bus.service import Shell
from kuntur_proto.users import User
from kuntur_schedd.files import JobFiles
from kuntur_schedd.outbox import Notice, logs_of
from kuntur_schedd.userlog import entries

log = logging.getLogger(__name__)


class LogWriter:
    def __init__(
        self,
        shell: Shell,
        files: JobFiles,
        recovered_up_to: int,
        on_written: Callable[[str, int], None],
    ) -> None:
        """Notices up to `recovered_up_to` may have been written before the restart."""
        self._shell = shell
        self._files = files
        self._recovered_up_to = recovered_up_to
        self._on_written = on_written
        self._couriers: dict[str, Courier[Notice]] = {}

    def add(self, notice: Notice) -> None:
        if notice.owner not in self._couriers:
            # No limit on a batch: what was recovered must be compared with the file as a whole.
            courier = Courier(self._write, batch_items=2**62, rest_s=0.1)
            self._couriers[notice.owner] = courier
            self._shell.spawn(courier.run())
        self._couriers[notice.owner].add(notice)

    async def flush(self, owner: str | None = None) -> None:
        couriers = [courier for who, courier in self._couriers.items() if owner in (None, who)]
        await asyncio.gather(*(courier.flush() for courier in couriers))

    async def _write(self, notices: list[Notice]) -> None:
        owner, schedd = notices[0].owner, self._shell.bus.principal.name
        events = entries(notices, schedd)
        reconcile = notices[0].number <= self._recovered_up_to
        user = User(owner, notices[-1].owner_uid)
        for problem in await self._files.append_logs(user, events, reconcile=reconcile):
            log.warning("%s", problem)
        self._on_written(logs_of(owner), notices[-1].number)
