"""An executor that a plugin has made, with its faults named and kept from the startd."""

import os
from typing import Any

from msgspec.structs import replace

from kuntur_classad import ClassAd, Stored
from kuntur_classad.plugins import FAULTS, Plugin, PluginError
from kuntur_pool.deputy import DeputyFaultError, DeputyLostError
from kuntur_proto.jobs import Evicted, Failed, HoldCode
from kuntur_proto.reasons import clip
from kuntur_startd.deputy.calls import Execute, Finished, Launcher
from kuntur_startd.executors.interface import Site

_NOT_FOUND = 127
_FINDS_PROGRAM = b'test -x "$0" || { echo "there is no program $0" >&2; exit 1; }'


class Plugged:
    """The plugin's object either wraps a command, as `kuntur.plugins.Executor` says, or drives
    the deputy itself, as an `Engine` does."""

    def __init__(self, plugin: Plugin, made: Any) -> None:
        """Raises if the object is neither."""
        self.name = plugin.name
        self._plugin = plugin
        self._made = made
        self._wraps = not hasattr(made, "execute")
        if not (callable(made.takes) and callable(made.wrap if self._wraps else made.execute)):
            raise TypeError("its 'takes' and 'wrap' must be methods")
        self.attributes: dict[str, Stored] = dict(
            ClassAd.from_plain(ClassAd(dict(made.attributes)).to_plain()).items()
        )
        self.sweeper: list[str] = [] if self._wraps else list(made.sweeper)

    def takes(self, job: ClassAd) -> bool:
        try:
            return bool(self._made.takes(ClassAd(parent=job)))
        except FAULTS as error:
            self._plugin.report(error)
            return False

    async def execute(self, site: Site, call: Execute) -> Finished | Failed | Evicted:
        if self._wraps:
            try:
                program = replace(call.program, launcher=self._launcher(site, call))
            except FAULTS as error:
                return Failed(clip(self._plugin.report(error)), HoldCode.CANNOT_CREATE_PROCESS)
            finished: Finished = await site.deputy.call(replace(call, program=program))
            return finished
        try:
            answer: Finished | Failed | Evicted = await self._made.execute(site, call)
        except (DeputyLostError, DeputyFaultError):
            raise
        except FAULTS as error:  # It may have left processes, which the runner must clear.
            raise PluginError(self._plugin.failure(error)) from error
        return answer

    def _launcher(self, site: Site, call: Execute) -> Launcher:
        path = os.path.join(call.program.directory, call.program.argv[0])
        command = [*map(os.fsdecode, (path, *call.program.argv[1:]))]
        wrapped = self._made.wrap(ClassAd(parent=site.job), ClassAd(parent=site.slot), command)
        if isinstance(wrapped, str) or not wrapped:
            raise TypeError("'wrap' must return a list of arguments")
        failure = Failed(
            clip(f"{self._plugin} cannot start the job"), HoldCode.CANNOT_CREATE_PROCESS
        )
        check = [b"/bin/sh", b"-c", _FINDS_PROGRAM, path]
        return Launcher([*map(os.fsencode, wrapped)], site.scratch, _NOT_FOUND, check, failure)
