"""The HTTP server: static pages, and the JSON that they ask for."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError

import kuntur
from kuntur_web import jobs, listings
from kuntur_web.access import STATIC, Gate, add_headers
from kuntur_web.feed import Feed
from kuntur_web.machines import Machines
from kuntur_web.pool import Pool, Query
from kuntur_web.samples import Sampler

log = logging.getLogger(__name__)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """The report of a malformed request quotes it, and so might quote the token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


log.addFilter(_is_our_fault)


@asynccontextmanager
async def serving(ticket: Path, listener: socket.socket, token: str) -> AsyncIterator[None]:
    """Shows the ticket's pool to those who have the token, for as long as the block lasts."""
    async with aclosing(Pool(ticket)) as pool, aclosing(Feed(ticket)) as feed:
        machines = Machines(pool)
        sampler = Sampler(pool, machines)
        app = web.Application(middlewares=[Gate(token).guard], client_max_size=4096)
        app.on_response_prepare.append(add_headers)
        app.router.add_get("/", _front_page)
        app.router.add_static("/static", STATIC)
        views: dict[str, Callable[[Query], Awaitable[object]]] = {
            "overview": sampler.overview,
            "jobs": partial(jobs.search, pool),
            "job": partial(jobs.describe, pool),
            "timeline": partial(jobs.timeline, pool),
            "machines": machines.search,
            "shares": partial(listings.shares, pool),
            "routes": partial(listings.routes, pool),
            "events": feed.latest,
            "health": sampler.health,
        }
        for name, view in views.items():
            app.router.add_get(f"/api/{name}", partial(_answer, view))
        runner = web.AppRunner(
            app, access_log=None, logger=log, handler_cancellation=True, shutdown_timeout=0.5
        )
        await runner.setup()
        sampling = asyncio.create_task(sampler.run())
        try:
            await web.SockSite(runner, listener).start()
            yield
        finally:
            sampling.cancel()
            await runner.cleanup()


async def _front_page(_: web.Request) -> web.StreamResponse:
    return web.FileResponse(STATIC / "index.html")


async def _answer(view: Callable[[Query], Awaitable[object]], request: web.Request) -> web.Response:
    try:
        return web.json_response(await view(request.query))
    except (kuntur.InputError, kuntur.RefusedError) as error:
        return web.json_response({"error": str(error)}, status=400)
    except kuntur.KunturError as error:
        return web.json_response({"error": error.diagnostic.message}, status=503)
