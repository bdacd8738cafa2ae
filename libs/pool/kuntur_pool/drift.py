"""Whether a service's files still say what it is running with."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from kuntur_classad import InputError
from kuntur_config import Config
from kuntur_pool.configs import require_fit
from kuntur_proto.admin import Finding

_NAMED = 5
_PATIENCE_S = 5.0


class Drift:
    """Any user may ask, so the files are read, and their commands run, only after a change."""

    def __init__(self, load: Callable[[], Config]) -> None:
        self._load = load
        self._known: tuple[Config, object, asyncio.Task[list[Finding]]] | None = None

    async def check(self, running: Config) -> list[Finding]:
        stamps = _stamps(running)
        if self._known is None or (self._known[2].done() and self._known[:2] != (running, stamps)):
            comparing = asyncio.create_task(asyncio.to_thread(self._compare, running))
            self._known = running, stamps, comparing
        try:
            return list(await asyncio.wait_for(asyncio.shield(self._known[2]), _PATIENCE_S))
        except TimeoutError:
            cure = "look at the commands that they include"
            return [Finding("config", "its files take long to read", cure, "warning")]

    def _compare(self, running: Config) -> list[Finding]:
        try:
            written = self._load()
            names = {name.upper() for name in (*running.defined(), *written.defined())}
            changed = sorted(name for name in names if running.raw(name) != written.raw(name))
            if not changed:
                return []
            require_fit(written, running)
        except InputError as error:
            where = f"{place}: " if (place := error.diagnostic.place) else ""
            text = f"it would refuse its files: {where}{error.diagnostic.message}"
            return [Finding("config", text, "mend that, then run 'kuntur config reload'")]
        more = f" and {len(changed) - _NAMED} more" if len(changed) > _NAMED else ""
        text = f"it runs with an older {', '.join(changed[:_NAMED])}{more} than its files have"
        return [Finding("config", text, "run 'kuntur config reload'")]


def _stamps(config: Config) -> dict[Path, tuple[int, int]]:
    files = {Path(line.place.source) for line in config.macros.assignments if line.place}
    stamps = {}
    for file in files.union(Path(config.text("LOCAL_DIR"), "config.d").glob("*")):
        with contextlib.suppress(OSError, ValueError):
            status = file.stat()
            stamps[file] = status.st_ctime_ns, status.st_size
    return stamps
