"""The HTTP endpoint of a service: /metrics, /live and /ready.

It runs in the service's own loop. So figures are read between two steps, and a service that is
stuck does not say that it lives.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable
from http import HTTPStatus
from importlib import import_module
from socket import socket

from kuntur_bus.vitals import Vitals

log = logging.getLogger(__name__)

_MAX_VISITORS = 32
_MAX_REQUEST_BYTES = 8192
_VISIT_S = 10.0
_REST_FACTOR = 10
"""Scrapes take at most a tenth of the service's time, however many come."""


class Probes:
    def __init__(self, service: str, vitals: Vitals, trouble: Callable[[], str | None]) -> None:
        self._service, self._vitals, self._trouble = service, vitals, trouble
        self._visitors: dict[asyncio.StreamWriter, None] = {}
        self._scraping = asyncio.Lock()
        self._rested_at = 0.0

    @contextlib.asynccontextmanager
    async def answering(self, listener: socket) -> AsyncIterator[None]:
        server = await asyncio.start_server(self._visit, sock=listener, limit=_MAX_REQUEST_BYTES)
        try:
            yield
        finally:
            server.close()
            for writer in self._visitors:
                writer.transport.abort()

    async def _visit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._visitors) >= _MAX_VISITORS:
            # The oldest goes, so that idle connections cannot keep a probe out.
            oldest = next(iter(self._visitors))
            del self._visitors[oldest]
            oldest.transport.abort()
        self._visitors[writer] = None
        try:
            async with asyncio.timeout(_VISIT_S):
                request = await reader.readuntil(b"\r\n\r\n")
                writer.write(await self._respond(request, writer))
                writer.close()
                await writer.wait_closed()
        except (OSError, EOFError, RuntimeError, asyncio.LimitOverrunError, asyncio.CancelledError):
            writer.transport.abort()
        finally:
            self._visitors.pop(writer, None)

    async def _respond(self, request: bytes, writer: asyncio.StreamWriter) -> bytes:
        method, _, rest = request.partition(b" ")
        path = rest.partition(b" ")[0].partition(b"?")[0]
        status, body, kind = HTTPStatus.OK, b"ok\n", "text/plain"
        if method not in (b"GET", b"HEAD"):
            status, body = HTTPStatus.METHOD_NOT_ALLOWED, b"only GET and HEAD\n"
        elif path == b"/metrics":
            status, body = await self._scrape(writer)
            kind += "; version=0.0.4"
        elif path == b"/ready" and (trouble := self._trouble()):
            status, body = HTTPStatus.SERVICE_UNAVAILABLE, f"it {trouble}\n".encode()
        elif path not in (b"/live", b"/ready"):
            status, body = HTTPStatus.NOT_FOUND, b"there are /metrics, /live and /ready\n"
        head = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: {kind}; charset=utf-8\r\n"
            f"Content-Length: {len(body)}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n"
        )
        return head.encode() + (b"" if method == b"HEAD" else body)

    async def _scrape(self, writer: asyncio.StreamWriter) -> tuple[HTTPStatus, bytes]:
        loop = asyncio.get_running_loop()
        async with self._scraping:
            if writer not in self._visitors:
                raise ConnectionAbortedError
            exposition = await asyncio.to_thread(import_module, "kuntur_pool.exposition")
            await asyncio.sleep(max(0, self._rested_at - loop.time()))
            began_s = time.thread_time()
            try:
                return HTTPStatus.OK, exposition.render(self._service, self._vitals)
            except Exception:
                log.exception("failed to work out the metrics")
                return HTTPStatus.INTERNAL_SERVER_ERROR, b"the service's log has the details\n"
            finally:
                self._rested_at = loop.time() + _REST_FACTOR * (time.thread_time() - began_s)
