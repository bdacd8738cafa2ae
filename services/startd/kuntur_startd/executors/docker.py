"""Jobs in Docker's containers.

Only the startd speaks to the engine, since whoever may do that is root. The deputy opens the job's
streams and lends them to Docker's client. It then measures, stops and signals the container's
processes as it does any job's, so none of that depends on the engine.
"""

import asyncio
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from kuntur_bus.clock import monotonic
from kuntur_classad import ClassAd, Stored
from kuntur_config import Config
from kuntur_pool.manifest import raw
from kuntur_proto.jobs import Evicted, Exited, Failed, HoldCode
from kuntur_proto.reasons import clip
from kuntur_startd.deputy.calls import Adopt, Done, Execute, Finished, Lend, Program, Signal
from kuntur_startd.executors.images import (
    DOCKER_SCHEME,
    NOBODY,
    Inside,
    assigned_gpus,
    image_of,
    inside,
)
from kuntur_startd.executors.interface import Site, UnavailableError
from kuntur_startd.processes import MARK

_PROBE_S = 10
_POLL_S = 0.05
_NETWORKS = {"": "bridge", "nat": "bridge", "host": "host", "none": "none"}
_SETTINGS = ("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG")
_SWEEP = """found=$("$0" ps --all --quiet --filter "name=^/?kuntur.$1") || exit
[ -z "$found" ] || "$0" rm --force --volumes $found"""
_FITS_A_FILE = re.compile(rb"[A-Za-z_]\w*=[ -~]{0,32000}")


def probe(config: Config) -> "Docker | None":
    if not (program := shutil.which(config.text("DOCKER"))):
        return None
    command = [program, "info", "--format", "{{json .}}"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=_PROBE_S)
        info = json.loads(done.stdout or "{}")
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise UnavailableError(f"'{program} info' has failed: {error}") from None
    if not info.get("ServerVersion"):
        raise UnavailableError(" ".join(info.get("ServerErrors") or done.stderr.split()))
    if info.get("Name") != socket.gethostname():
        raise UnavailableError(f"the engine is on '{info.get('Name')}', and cannot see EXECUTE")
    if re.search("rootless|userns", str(info.get("SecurityOptions"))):
        raise UnavailableError("the engine maps user ids, so a job could not write to its scratch")
    if not (info.get("MemoryLimit") and info.get("CpuCfsQuota")):
        raise UnavailableError("the engine cannot limit memory and CPU")
    return Docker(program, info["ServerVersion"], info["NCPU"], config.names("DOCKER_NETWORKS"))


@dataclass(frozen=True, slots=True)
class Docker:
    program: str
    version: str
    cpus: int
    networks: list[str]

    @property
    def attributes(self) -> dict[str, Stored]:
        return {
            "HasDocker": True,
            "HasContainer": True,
            "HasDockerURL": True,
            "DockerVersion": f"Docker version {self.version}",
            "DockerNetworks": ",".join(self.networks),
        }

    @property
    def sweeper(self) -> Sequence[str]:
        settings = [f"{name}={os.environ[name]}" for name in _SETTINGS if name in os.environ]
        return "/usr/bin/env", *settings, "/bin/sh", "-c", _SWEEP, self.program

    def takes(self, job: ClassAd) -> bool:
        return image_of(job).startswith(DOCKER_SCHEME)

    async def execute(self, site: Site, call: Execute) -> Finished | Failed | Evicted:
        container = _Container(self, site)
        try:
            return await container.run(call)
        except _RefusedError as refusal:
            if not await container.engine_answers():
                return Evicted(clip(f"Docker has failed on the execute machine: {refusal}"))
            return container.failure(refusal)
        finally:
            await container.remove()


class _RefusedError(Exception):
    def __init__(self, cause: str, code: HoldCode = HoldCode.CANNOT_CREATE_PROCESS) -> None:
        super().__init__(cause)
        self.code = code


class _Container:
    def __init__(self, docker: Docker, site: Site) -> None:
        self._docker = docker
        self._site = site
        self._image = image_of(site.job).removeprefix(DOCKER_SCHEME)
        self._name = f"kuntur.{site.mark}job"
        account = site.deputy.account
        self._uid, self._gid = (account.uid, account.gid) if account.uid else (NOBODY, NOBODY)
        self._may_exist = False

    async def run(self, call: Execute) -> Finished | Failed | Evicted:
        view = inside(self._site, call.program)
        options = self._options(call.program, view)
        await self._fetch_image()
        if self._site.halted():
            return Evicted("the job was stopped before its container had started")
        call = replace(call, deadline=self._site.deadline())
        with contextlib.ExitStack() as opened:
            streams = await self._borrow_streams(call, view, opened)
            if not isinstance(streams, list):
                return streams
            await self._create(view, options)
            if monotonic() >= self._site.deadline():
                return Evicted("the lease from the schedd ended before the job could start")
            attach = ["--attach", *["--interactive"] * _has_stdin(call.program)]
            client = await self._start_client(["start", *attach, self._name], *streams)
        try:
            return await self._follow(call, client)
        finally:
            await _end(client)

    def failure(self, refusal: _RefusedError) -> Failed:
        action = "pull" if refusal.code is HoldCode.INVALID_DOCKER_IMAGE else "start the job in"
        reason = f"Docker cannot {action} '{self._image}' on the execute machine: {refusal}"
        return Failed(clip(reason), refusal.code)

    async def engine_answers(self) -> bool:
        return await self._succeeds("version")

    async def remove(self) -> None:
        """What this leaves, the sweeper removes when the deputy goes."""
        if self._may_exist:
            await self._succeeds("rm", "--force", "--volumes", self._name)

    async def _fetch_image(self) -> None:
        always = self._site.job.string("DockerPullPolicy").lower() == "always"
        if not always and await self._succeeds("image", "inspect", "--", raw(self._image)):
            return
        pull = asyncio.ensure_future(self._ask("pull", "--quiet", "--", raw(self._image)))
        try:
            while not self._site.halted():
                if (await asyncio.wait([pull], timeout=4 * _POLL_S))[0]:
                    pull.result()
                    return
        except _RefusedError as error:
            raise _RefusedError(str(error), HoldCode.INVALID_DOCKER_IMAGE) from None
        finally:
            pull.cancel()

    async def _borrow_streams(
        self, call: Execute, view: Inside, opened: contextlib.ExitStack
    ) -> list[int] | Failed | Evicted:
        shown = [mount.source for mount in view.mounts]
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as listener:
            listener.bind("")  # the kernel makes up an abstract address
            listener.listen()
            lend = Lend(call, listener.getsockname(), shown, self._uid, self._gid)
            answer: Done | Failed | Evicted = await self._site.deputy.call(lend)
            if not isinstance(answer, Done):
                return answer
            streams = _receive_streams(listener, self._site.deputy.pid)
        for descriptor in streams:
            opened.callback(os.close, descriptor)
        return streams

    def _options(self, program: Program, view: Inside) -> list[str | bytes]:
        job, limits = self._site.job, program.limits
        wanted = job.string("DockerNetworkType")
        if not (network := wanted if wanted in self._docker.networks else _NETWORKS.get(wanted)):
            raise _RefusedError(f"DOCKER_NETWORKS does not offer the network '{wanted}'")
        options: list[str | bytes] = [
            f"--name={self._name}",
            f"--user={self._uid}:{self._gid}",
            f"--cpus={min(max(limits.cpus, 1), self._docker.cpus)}",
            f"--memory={limits.memory_mib}m",
            f"--memory-swap={limits.memory_mib}m",
            f"--shm-size={limits.memory_mib}m",
            f"--network={network}",
            "--cap-drop=ALL",
            "--security-opt=no-new-privileges",
            "--init",
            "--pull=never",
            "--no-healthcheck",
            "--log-driver=json-file",
            "--log-opt=max-size=1m",
            b"--workdir=" + view.directory,
            *(mount.option() for mount in view.mounts),
            *["--interactive"] * _has_stdin(program),
        ]
        if gpus := assigned_gpus(self._site.slot):
            devices = ",".join(gpu.removeprefix("CUDA") for gpu in gpus)
            options.append(f'--gpus="device={devices}"')
            view.environment.pop(b"CUDA_VISIBLE_DEVICES", None)  # it sees no others
        return options

    async def _create(self, view: Inside, options: list[str | bytes]) -> None:
        """Anyone may read a command line, so the environment goes by file as far as it can."""
        variables = view.environment | {MARK.encode(): self._site.mark.encode()}
        entries = [b"%b=%b" % entry for entry in variables.items()]
        options += [b"--env=" + entry for entry in entries if not _FITS_A_FILE.fullmatch(entry)]
        command = [view.command] if view.command else []
        if command and self._site.job.boolean("DockerOverrideEntrypoint"):
            options.append(b"--entrypoint=" + command.pop())
        self._may_exist = True
        rest = [b"--", raw(self._image), *command, *view.arguments]
        file = os.memfd_create("environment")
        try:
            os.pwrite(file, b"\n".join(filter(_FITS_A_FILE.fullmatch, entries)), 0)
            await self._ask("create", "--env-file=/dev/stdin", *options, *rest, stdin=file)
        finally:
            os.close(file)

    async def _follow(
        self, call: Execute, client: asyncio.subprocess.Process
    ) -> Finished | Evicted:
        deputy = self._site.deputy
        while True:
            has_client = client.returncode is None
            if (state := await self._state())["Status"] != "created":
                break
            if not has_client:
                raise _RefusedError(state["Error"] or "its client has ended")
            await asyncio.sleep(_POLL_S)
        adoption = asyncio.ensure_future(deputy.call(Adopt(call, state["Pid"] or None)))
        try:
            await client.wait()
            state = {"Running": True}
            with contextlib.suppress(_RefusedError):
                state = await self._state()
            if state["Running"]:
                await deputy.call(Signal(call.run, signal.SIGKILL))
        finally:
            finished: Finished = await adoption
        if state["Running"]:
            return replace(finished, outcome=Evicted("Docker lost touch with the job's container"))
        outcome = await self._unstarted(state["ExitCode"]) or Exited(state["ExitCode"])
        return replace(finished, outcome=outcome, out_of_memory=state["OOMKilled"])

    async def _unstarted(self, code: int) -> Failed | None:
        """Docker's init reports a program that it cannot start as a shell would."""
        if code in (126, 127):
            with contextlib.suppress(_RefusedError):
                said = await self._ask("logs", "--tail=2", self._name)
                if found := re.fullmatch(r"\[FATAL tini \(\d+\)\] (.*)", said):
                    cure = "the program, and the interpreter that it names, must be in the image"
                    return self.failure(_RefusedError(f"{found[1]}; {cure}"))
        return None

    async def _state(self) -> dict[str, Any]:
        said = await self._ask("container", "inspect", "--format={{json .State}}", self._name)
        return dict(json.loads(said.splitlines()[-1]))

    async def _succeeds(self, *arguments: str | bytes) -> bool:
        try:
            await self._ask(*arguments)
        except _RefusedError:
            return False
        return True

    async def _ask(self, *arguments: str | bytes, stdin: int = subprocess.DEVNULL) -> str:
        client = await self._start_client(arguments, stdin, subprocess.PIPE, subprocess.STDOUT)
        try:
            said = (await client.communicate())[0].decode(errors="replace").strip()
        finally:
            await _end(client)
        if client.returncode:
            raise _RefusedError(" ".join(said.split()).removeprefix("Error response from daemon: "))
        return said

    async def _start_client(
        self, arguments: Sequence[str | bytes], stdin: int, stdout: int, stderr: int
    ) -> asyncio.subprocess.Process:
        """Its mark has it killed along with the deputy, but not measured along with the job."""
        mark = self._site.mark.removesuffix(".") + "-client."
        if any(b"\0" in os.fsencode(argument) for argument in arguments):
            raise _RefusedError("its name, arguments or environment contain NUL")
        try:
            return await asyncio.create_subprocess_exec(
                self._docker.program,
                *arguments,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env={**os.environ, MARK: mark},
                start_new_session=True,
            )
        except OSError as error:
            raise _RefusedError(str(error)) from error


def _has_stdin(program: Program) -> bool:
    return program.stdin != b"/dev/null"


def _receive_streams(listener: socket.socket, deputy: int) -> list[int]:
    while True:
        with listener.accept()[0] as end:
            peer = end.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
            if struct.unpack("3i", peer)[0] == deputy:
                end.setblocking(False)
                return socket.recv_fds(end, 1, 3, socket.MSG_CMSG_CLOEXEC)[1]


async def _end(client: asyncio.subprocess.Process) -> None:
    if client.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            client.kill()
        await client.wait()
