"""Trying the routes on a job: those of the running router, or else those in the files."""

import time

from msgspec.structs import replace

from kuntur.errors import UnavailableError
from kuntur.instances import find_instances
from kuntur.link import Link
from kuntur_classad import ClassAd
from kuntur_config import Config
from kuntur_proto.admin import State
from kuntur_proto.routing import QueryRoutes, Trial, TryRoutes
from kuntur_proto.subjects import ROUTER, Role


async def _require_router(link: Link) -> None:
    """One that is being restarted is worth waiting for."""
    if not await link.listens(ROUTER) and not any(
        member.service == Role.ROUTER for member in link.directory.roster().members
    ):
        hint = "add JOB_ROUTER to DAEMON_LIST, or run 'kuntur serve job-router'"
        raise UnavailableError("the pool has no job router", hint)


async def list_routes(link: Link, query: QueryRoutes) -> list[ClassAd]:
    """Each router answers for the schedds that it serves."""
    await _require_router(link)
    if query.schedd is not None:
        return await link.pages(ROUTER, query)
    ads = []
    for router in await find_instances(link, ROUTER):
        if router.state is not State.SILENT:
            ads += await link.pages(ROUTER, query, instance=router.instance)
    return sorted(ads, key=lambda ad: ad.string("Schedd"))[: query.limit]


async def try_routes(link: Link, schedd: str, job: ClassAd, config: Config | None) -> Trial:
    if config is None and not link.is_stopped() and await link.listens(ROUTER):
        trial: Trial = await link.ask(ROUTER, TryRoutes(schedd, job), Trial)
        return trial

    from kuntur_jobspec.routes import read_routes
    from kuntur_jobspec.routes import trial as offline

    table = read_routes(config or link.directory.config(Role.ROUTER))
    trial = offline.try_routes(table, job, {}, time.time())
    notes = [*map(str, table.warnings), *trial.notes]
    if config is None:
        notes.append("note: no router runs, so the routes come from the files and count as empty")
    return replace(trial, notes=tuple(notes))
