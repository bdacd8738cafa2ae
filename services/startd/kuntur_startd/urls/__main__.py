"""The downloader: a deputy that runs the plugins for one run, so that no other feels their fate."""

import asyncio
import contextlib
import errno
import os
import signal
import traceback
from collections.abc import Callable
from pathlib import Path

from kuntur_classad.plugins import PluginError
from kuntur_jobspec.transfers import url_plugins
from kuntur_pool.deputy import serve
from kuntur_pool.trees import tree_bytes
from kuntur_proto.reasons import clip
from kuntur_startd.urls.calls import WANTED, Download, Downloaded, NotDownloaded

_Plugin = Callable[[str, Path], None]


class DownloadDuty:
    def __init__(self, plugins: dict[str, _Plugin | NotDownloaded]) -> None:
        self._plugins = plugins

    async def answer(self, call: Download) -> Downloaded | NotDownloaded:
        plugin = self._plugins[call.scheme]
        if isinstance(plugin, NotDownloaded):
            return plugin
        return await asyncio.to_thread(_download, plugin, call)

    def abandon(self) -> None:
        os.killpg(0, signal.SIGKILL)


def _download(plugin: _Plugin, call: Download) -> Downloaded | NotDownloaded:
    path = Path(os.fsdecode(call.path))
    try:
        os.environb.update(call.environment)
        os.chdir(path.parent)
        with contextlib.suppress(IsADirectoryError):
            path.unlink(missing_ok=True)
        plugin(os.fsdecode(call.url), path)
        if not path.exists():
            return NotDownloaded(f"the {call.scheme} plugin made no file", errno.ENOENT)
        return Downloaded(tree_bytes(call.path) if path.is_dir() else path.stat().st_size)
    except OSError as error:
        number = error.errno if isinstance(error.errno, int) and 0 < error.errno < 2**31 else 0
        return NotDownloaded(clip(str(error.strerror or error)), number)
    except BaseException as error:
        return _crashed(f"the {call.scheme} plugin has failed", error)


def _load(scheme: str) -> _Plugin | NotDownloaded:
    try:
        plugin: _Plugin = url_plugins()[scheme].load()
    except PluginError as error:
        return NotDownloaded(clip(str(error)))
    except KeyError:
        return NotDownloaded(f"the {scheme} plugin is no longer installed")
    return plugin


def _crashed(what: str, error: BaseException) -> NotDownloaded:
    traceback.print_exc()
    return NotDownloaded(clip(f"{what}: {type(error).__name__}: {error}"))


if __name__ == "__main__":
    os.umask(0o022)
    loaded = {scheme: _load(scheme) for scheme in os.environ[WANTED].split()}
    serve(Download, lambda notify: DownloadDuty(loaded))
