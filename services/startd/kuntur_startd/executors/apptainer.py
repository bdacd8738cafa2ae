"""Jobs in Apptainer's containers. It needs no engine, so the deputy runs it like any program."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from kuntur_classad import ClassAd, Stored
from kuntur_config import Config
from kuntur_pool.manifest import raw
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_proto.reasons import clip
from kuntur_startd.deputy.calls import Execute, Finished, Launcher
from kuntur_startd.executors.images import DOCKER_SCHEME, NOBODY, assigned_gpus, image_of, inside
from kuntur_startd.executors.interface import Site, UnavailableError
from kuntur_startd.processes import MARK

_PROBE_S = 20
_FAILURE_CODE = 255
_ISOLATION = ("--containall", "--no-privs", "--no-eval")
_HOST_SYSTEM = ("/usr", "/bin", "/lib", "/lib64")
_MOUNT_POINTS = ("/dev", "/proc", "/sys", "/etc", "/tmp", "/var/tmp")
_FINDS_PROGRAM = b'command -v "$0" || { echo "it has no program $0" >&2; exit 1; }'


def probe(config: Config) -> "Apptainer | None":
    """Runs `true` in an image made on the spot. Root tries as nobody, since root can do more."""
    if not (program := shutil.which(config.text("SINGULARITY"))):
        return None
    path = (
        f"{os.path.dirname(os.path.realpath(program))}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        system = [name for name in _HOST_SYSTEM if os.path.isdir(name)]
        for name in (*system, *_MOUNT_POINTS):
            Path(f"{folder}/image{name}").mkdir(parents=True)
        for made in Path(folder).rglob("*"):
            made.chmod(0o755)
        Path(f"{folder}/home").mkdir()
        if not os.geteuid():
            os.chown(f"{folder}/home", NOBODY, NOBODY)

        def ask(*arguments: str) -> str:
            return _ask([program, "--silent", *arguments], path, f"{folder}/home")

        run = "exec", *_ISOLATION, f"--bind={','.join(system)}"
        ask(*run, f"{folder}/image", "/bin/true")
        version = ask("--version")
        try:
            ask("build", f"{folder}/home/image.sif", f"{folder}/image")
            ask(*run, f"{folder}/home/image.sif", "/bin/true")
        except UnavailableError as error:
            return Apptainer(program, path, version, str(error))
    return Apptainer(program, path, version, "")


def _ask(command: list[str], path: str, home: str) -> str:
    account = None if os.geteuid() else NOBODY
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            timeout=_PROBE_S,
            cwd="/",
            env={"PATH": path, "HOME": home, "TMPDIR": home, "APPTAINER_CACHEDIR": home},
            user=account,
            group=account,
            extra_groups=[] if account else None,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UnavailableError(str(error)) from None
    if done.returncode:
        raise UnavailableError(" ".join(done.stderr.split()))
    return done.stdout.strip()


@dataclass(frozen=True, slots=True)
class Apptainer:
    program: str
    path: str
    version: str
    sif_failure: str
    sweeper = ()

    @property
    def attributes(self) -> dict[str, Stored]:
        attributes: dict[str, Stored] = {
            "HasSingularity": True,
            "HasContainer": True,
            "HasSandboxImage": True,
            "SingularityVersion": self.version,
        }
        if self.sif_failure:
            return attributes | {"SingularitySIFFailure": clip(self.sif_failure)}
        return attributes | {"HasSIF": True}

    def takes(self, job: ClassAd) -> bool:
        return bool(image := image_of(job)) and not image.startswith(DOCKER_SCHEME)

    async def execute(self, site: Site, call: Execute) -> Finished:
        view = inside(site, call.program)
        name = image_of(site.job)
        image = os.path.join(call.program.directory, raw(name))
        scratch, workspace = view.mounts[0], site.scratch + b"/.apptainer"
        options = [
            *map(raw, _ISOLATION),
            b"--workdir=" + workspace,
            b"--home=%b:%b" % (scratch.source, scratch.target),
            b"--pwd=" + view.directory,
            *(mount.option() for mount in view.mounts),
            *[b"--nv"] * bool(assigned_gpus(site.slot)),
            image,
        ]
        program = [raw(self.program), b"--silent"]
        verb, command = (b"exec", [view.command]) if view.command else (b"run", [])
        reason = f"Apptainer cannot start the job in '{name}' on the execute machine"
        launcher = Launcher(
            [*program, verb, *options, *command, *view.arguments],
            workspace,
            _FAILURE_CODE,
            [*program, b"exec", *options, b"/bin/sh", b"-c", _FINDS_PROGRAM, view.command or b"sh"],
            Failed(clip(reason), HoldCode.SINGULARITY_TEST_FAILED),
        )
        view.environment.pop(b"HOME")
        variables = view.environment | {MARK.encode(): site.mark.encode()}
        environment = {b"APPTAINERENV_" + name: value for name, value in variables.items()}
        environment |= dict.fromkeys((b"HOME", b"TMPDIR", b"APPTAINER_CACHEDIR"), site.scratch)
        environment[b"PATH"] = raw(self.path)
        contained = replace(call.program, environment=environment, launcher=launcher)
        finished: Finished = await site.deputy.call(replace(call, program=contained))
        return finished
