"""The archivist's way to a pool's streams, whether the pool is running or not."""

import contextlib
import subprocess
from collections.abc import AsyncIterator, Iterator

from kuntur_bus.connection import Bus
from kuntur_bus.errors import BusError
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.disk import Lock
from kuntur_pool.enrolment import changing_keys, write_for_nats
from kuntur_pool.errors import PoolError
from kuntur_pool.keys import bus_secrets
from kuntur_pool.layout import LOOPBACK, Endpoint, Layout, Server
from kuntur_pool.logs import Log
from kuntur_pool.mortality import die_with_parent
from kuntur_pool.nats_config import server_files
from kuntur_pool.nats_program import find_nats_server
from kuntur_pool.nats_server import free_port
from kuntur_pool.room import require_room
from kuntur_pool.roster import NATS, wait_until

_START_S = 600


@contextlib.asynccontextmanager
async def archivist(directory: PoolDirectory) -> AsyncIterator[Bus]:
    """What goes wrong on the bus meanwhile is raised as PoolError."""
    layout = directory.require_home()
    with contextlib.ExitStack() as started:
        if layout.from_knobs and not directory.is_up():
            layout = started.enter_context(_private_server(directory, layout))
        credentials = bus_secrets(directory.credentials_folder).archivist()
        try:
            bus = await Bus.connect(layout.urls_from_home, credentials, ca=layout.ca)
            try:
                bus.stream_replicas = directory.config().integer("STREAM_REPLICAS")
                yield bus
            finally:
                await bus.close()
        except BusError as error:
            raise PoolError(str(error)) from None


@contextlib.contextmanager
def _private_server(directory: PoolDirectory, stopped: Layout) -> Iterator[Layout]:
    """On another port than the pool's, so that services which wait for the pool go on waiting."""
    place = Endpoint(LOOPBACK, free_port(0))
    layout = Layout((Server(place, place),), account=stopped.account, store=stopped.store)
    program, log = find_nats_server(directory.config()), Log(directory.log_file(NATS))
    config = directory.nats_folder / "private.conf"
    require_room(directory.nats_folder / layout.store)
    with Lock.at(directory.lock_file) as lock:
        if not lock.try_to_take():
            raise PoolError(f"the pool in {directory.path} is starting or stopping; try again")
        with changing_keys(directory):
            [text] = server_files(layout, bus_secrets(directory.credentials_folder)).values()
            write_for_nats(config, text.encode())
        with log.open() as output:
            server = subprocess.Popen(
                [program, "--config", config, "--ports_file_dir", "."],
                cwd=directory.nats_folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                preexec_fn=die_with_parent,  # or the pool's next server would share its store
            )
        try:
            wait_until(
                lambda: server.poll() is not None or directory.is_listening(server.pid), _START_S
            )
            if not directory.is_listening(server.pid):
                raise PoolError(f"nats-server did not start; {log.ending()}")
            yield layout
        finally:
            server.terminate()
            server.wait()
            config.unlink(missing_ok=True)
