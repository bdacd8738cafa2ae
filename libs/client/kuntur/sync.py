"""The client and the handle for code that does not await. Each call is the async one's."""

import functools
import inspect
import os
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable, Mapping
from pathlib import Path
from types import GenericAlias
from typing import Concatenate, Generic, ParamSpec, Self, TypeVar

from kuntur.ads import Ad
from kuntur.client import Client
from kuntur.cluster import Cluster
from kuntur.errors import warn
from kuntur.portal import Portal
from kuntur.progress import showing
from kuntur.selection import Targets, id_list
from kuntur.waiting import Result
from kuntur_classad import Diagnostic
from kuntur_proto.commands import Tally

_Twin = TypeVar("_Twin")
_T = TypeVar("_T")
_P = ParamSpec("_P")


class _Facade(Generic[_Twin]):
    _twin: _Twin
    _portal: Portal


def _blocking(
    method: Callable[Concatenate[_Twin, _P], Awaitable[_T]],
) -> Callable[Concatenate[_Facade[_Twin], _P], _T]:
    @functools.wraps(method)
    def call(self: _Facade[_Twin], /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return self._portal.call(lambda: method(self._twin, *args, **kwargs))

    return call


def _iterating(
    method: Callable[Concatenate[_Twin, _P], AsyncGenerator[_T, None]],
) -> Callable[Concatenate[_Facade[_Twin], _P], Generator[_T, None, None]]:
    @functools.wraps(method)
    def call(
        self: _Facade[_Twin], /, *args: _P.args, **kwargs: _P.kwargs
    ) -> Generator[_T, None, None]:
        yield from self._portal.iterate(lambda: method(self._twin, *args, **kwargs))

    # For help(), which would show the async type.
    item = method.__annotations__["return"].__args__[0]
    plain = GenericAlias(Generator, (item, None, None))
    vars(call)["__signature__"] = inspect.signature(method).replace(return_annotation=plain)
    return call


class SyncClient(_Facade[Client]):
    """`Client` without `await`, for scripts, notebooks and any number of threads.

    It keeps a connection and a thread from its first call until it is closed or forgotten.
    """

    def __init__(
        self,
        pool: str | os.PathLike[str] | None = None,
        *,
        schedd: str | None = None,
        patience_s: float = 30.0,
    ) -> None:
        self._twin = Client(pool, schedd=schedd, patience_s=patience_s)
        self._portal = Portal(self._twin._link.start_afresh, self._twin.close)
        weakref.finalize(self, self._portal.close)

    def __repr__(self) -> str:
        return f"<kuntur.SyncClient of {self.pool}>"

    @property
    def pool(self) -> Path:
        """The directory or ticket, as another client or KUNTUR_POOL would name it."""
        return self._twin.pool

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Calls that other threads are making end with OutcomeUnknownError."""
        self._portal.close()

    # The caller's own iterators, callbacks and warnings stay in the caller's thread.

    def submit(
        self,
        file: str | os.PathLike[str] | None = None,
        /,
        *,
        text: str | None = None,
        items: Iterable[Mapping[str, object]] | None = None,
        count: int | None = None,
        spool: bool = False,
        **commands: object,
    ) -> "SyncCluster":
        described = self._twin._describe(file, text, items, count, commands)
        cluster = self._portal.call(lambda: self._twin._enqueue(described, spool))
        warn(cluster.warnings)
        return SyncCluster(self, cluster)

    def dry_run(
        self,
        file: str | os.PathLike[str] | None = None,
        /,
        *,
        text: str | None = None,
        items: Iterable[Mapping[str, object]] | None = None,
        count: int | None = None,
        spool: bool = False,
        **commands: object,
    ) -> list[Ad]:
        return self._twin.dry_run(
            file, text=text, items=items, count=count, spool=spool, **commands
        )

    def cluster(self, id: int) -> "SyncCluster":
        return SyncCluster(self, self._portal.call(lambda: self._twin.cluster(id)))

    def wait(
        self,
        ids: Targets,
        *,
        timeout_s: float | None = None,
        progress: bool | Callable[[Tally], object] = False,
    ) -> Result:
        named = id_list(ids)
        with showing(progress) as show:
            for tally in self._portal.iterate(lambda: self._twin._watch(named, timeout_s)):
                show(tally)
        return self._portal.call(lambda: self._twin._result(named))

    submit.__doc__ = Client.submit.__doc__
    dry_run.__doc__ = Client.dry_run.__doc__
    cluster.__doc__ = Client.cluster.__doc__
    wait.__doc__ = Client.wait.__doc__

    queue = _blocking(Client.queue)
    history = _blocking(Client.history)
    search = _blocking(Client.search)
    summary = _blocking(Client.summary)
    count = _blocking(Client.count)
    ads = _blocking(Client.ads)
    shares = _blocking(Client.shares)
    routes = _blocking(Client.routes)
    act = _blocking(Client.act)
    edit = _blocking(Client.edit)
    why = _blocking(Client.why)
    fetch = _blocking(Client.fetch)
    progress = _iterating(Client.progress)
    events = _iterating(Client.events)
    tail = _iterating(Client.tail)


class SyncCluster(_Facade[Cluster]):
    """`Cluster` without `await`."""

    id: int
    size: int
    warnings: tuple[Diagnostic, ...]

    def __init__(self, client: SyncClient, cluster: Cluster) -> None:
        self._client = client
        self._portal = client._portal
        self._twin = cluster
        self.id = cluster.id
        self.size = cluster.size
        self.warnings = cluster.warnings

    def __repr__(self) -> str:
        return repr(self._twin)

    def wait(
        self,
        *,
        timeout_s: float | None = None,
        progress: bool | Callable[[Tally], object] = False,
    ) -> Result:
        """Until none is idle or running. See `Client.wait`."""
        return self._client.wait(self.id, timeout_s=timeout_s, progress=progress)

    jobs = _blocking(Cluster.jobs)
    count = _blocking(Cluster.count)
    hold = _blocking(Cluster.hold)
    release = _blocking(Cluster.release)
    remove = _blocking(Cluster.remove)
    edit = _blocking(Cluster.edit)
    why = _blocking(Cluster.why)
    fetch = _blocking(Cluster.fetch)
    events = _iterating(Cluster.events)
