"""`kuntur backup` and `restore`, in a pool's home."""

import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from kuntur_bus.backup.parts import LogBegins, Part
from kuntur_bus.backup.reading import read_pool
from kuntur_bus.backup.writing import running_services, stored_writers, write_pool
from kuntur_pool import nats_server
from kuntur_pool.archives import ArchiveWriter, Heading, HomeFile, Record, read_archive
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.disk import CHECK_DISK, write_whole
from kuntur_pool.enrolment import changing_keys
from kuntur_pool.errors import PoolError, explained
from kuntur_pool.nats_program import find_nats_server
from kuntur_pool.reach import forget_reaches
from kuntur_pool.roster import Roster
from kuntur_pool.store_access import archivist
from kuntur_pool.user_records import UserRecord, read_user, user_records, write_user
from kuntur_proto.subjects import Principal, Role


@dataclass(slots=True)
class Contents:
    taken_at: float = 0.0
    uids: dict[str, int] = field(default_factory=dict)
    writers: list[Principal] = field(default_factory=list)
    has_keys: bool = False

    @property
    def queues(self) -> list[str]:
        return [writer.name for writer in self.writers if writer.role is Role.SCHEDD]

    def note(self, record: Record) -> None:
        match record:
            case Heading():
                self.taken_at, self.uids = record.taken_at, record.uids
            case HomeFile():
                self.has_keys = True
            case LogBegins():
                self.writers.append(record.writer)


async def back_up(directory: PoolDirectory, file: IO[bytes], *, with_keys: bool) -> Contents:
    async with archivist(directory) as bus:
        contents, archive = Contents(), ArchiveWriter(file)

        def add(record: Record) -> None:
            contents.note(record)
            archive.add(record)

        began = time.time()
        async for part in read_pool(bus):
            add(part)
    # These come last, so that they cover every user who has a job above.
    add(Heading(began, {r.name: r.uid for r in user_records(directory) if r.uid is not None}))
    for home_file in _home_files(directory) if with_keys else ():
        add(home_file)
    archive.finish()
    return contents


def examine(file: IO[bytes], name: str) -> Contents:
    """Reads all of it. Raises PoolError if any of it is damaged."""
    contents = Contents()
    for record in read_archive(file, name):
        contents.note(record)
    return contents


async def restore(
    directory: PoolDirectory, file: IO[bytes], name: str, *, force: bool
) -> tuple[Contents, bool]:
    """Also returns whether the keys were restored, which they are only where there is no pool."""
    directory.refuse_ticket()
    contents = examine(file, name)
    if directory.is_up():
        raise PoolError(f"the pool in {directory.path} is running; stop it with 'kuntur down'")
    _check_uids(directory, contents)
    if is_new := directory.layout() is None:
        _make_home(directory, contents, read_archive(file, name))
    async with archivist(directory) as bus:
        if running := await running_services(bus):
            raise PoolError(
                f"these services are running: {', '.join(map(str, running))}; "
                "stop all but the startds, and leave the NATS servers up"
            )
        if not force and (writers := await stored_writers(bus)):
            raise PoolError(
                f"the pool in {directory.path} has state of its own, of the "
                f"{' and the '.join(map(str, writers))}; --force replaces all of it"
            )
        _keep_uids(directory, contents)
        parts = (record for record in read_archive(file, name) if isinstance(record, Part))
        await write_pool(bus, contents.writers, parts)
    with explained(f"tidy {directory.state_folder}", CHECK_DISK):
        forget_reaches(directory.state_folder)
    if (roster := directory.roster()).failure:
        replace(roster, failure="").write(directory.roster_file)
    return contents, is_new and contents.has_keys


def _home_files(directory: PoolDirectory) -> Iterator[HomeFile]:
    """What a link leads to is saved in its place."""
    folders = directory.config_folder, directory.credentials_folder, directory.path / "peers"
    paths = [path for folder in folders for path in sorted(folder.rglob("*"))]
    paths += [p for p in directory.nats_folder.iterdir() if p.suffix in (".conf", ".crt", ".key")]
    for path in filter(Path.is_file, [*paths, directory.layout_file]):
        with explained(f"read {path}", "run this as the account that owns the pool"):
            mode = stat.S_IMODE(path.stat().st_mode)
            yield HomeFile(bytes(path.relative_to(directory.path)), mode, path.read_bytes())


def _make_home(directory: PoolDirectory, contents: Contents, records: Iterator[Record]) -> None:
    directory.create()
    if not contents.has_keys:
        port = nats_server.free_port(0)
        nats_server.prepare(directory, find_nats_server(directory.config()), port)
    for record in records if contents.has_keys else ():
        if isinstance(record, HomeFile):
            path = directory.path / os.fsdecode(record.path)
            mode = 0o755 if path.is_relative_to(directory.config_folder) else 0o700
            with explained(f"make {path.parent}", CHECK_DISK):
                path.parent.mkdir(mode, parents=True, exist_ok=True)
            write_whole(path, record.data, record.mode & 0o777)
    layout = directory.require_home()
    if not layout.from_knobs:
        raise PoolError(
            f"the keys and the configuration are back in {directory.path}, but not yet the state; "
            f"start the NATS servers from {directory.nats_folder}, and run this again"
        )
    # The tickets that are out there name this port.
    Roster(layout.servers[0].reached_at.port).write(directory.roster_file)


def _check_uids(directory: PoolDirectory, contents: Contents) -> None:
    for record in user_records(directory):
        for name, uid in contents.uids.items():
            if record.uid is not None and (name == record.name) != (uid == record.uid):
                raise PoolError(
                    f"the backup has uid {uid} for {name}, but the pool in {directory.path} has "
                    f"{record.uid} for {record.name}; restore into a pool that has no users yet, "
                    "and add them afterwards"
                )


def _keep_uids(directory: PoolDirectory, contents: Contents) -> None:
    with changing_keys(directory, tell="if changed"):
        for name, uid in contents.uids.items():
            record = read_user(directory, name) or UserRecord(name, contents.taken_at)
            write_user(directory, replace(record, uid=uid))
