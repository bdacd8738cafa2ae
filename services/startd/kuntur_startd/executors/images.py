"""The image that a job names, and how the job looks from inside it."""

import csv
import io
import os
from typing import NamedTuple

from kuntur_classad import ClassAd
from kuntur_jobspec.arguments import job_environment
from kuntur_pool.manifest import raw
from kuntur_startd.deputy.calls import Program
from kuntur_startd.executors.interface import Site

DOCKER_SCHEME = "docker://"
NOBODY = 65534

_IMAGE_ATTRIBUTES = ("DockerImage", "ContainerImage", "SingularityImage")


def image_of(job: ClassAd) -> str:
    """Empty for a job that runs on the host. An image of Docker's begins with its scheme."""
    for attribute in _IMAGE_ATTRIBUTES:
        if attribute in job and (image := job.string(attribute)):
            is_dockers = attribute == "DockerImage" or image.startswith("docker:")
            name = image.removeprefix("docker:").removeprefix("//") if is_dockers else image
            return DOCKER_SCHEME + name if is_dockers else name
    return ""


class Mount(NamedTuple):
    source: bytes
    target: bytes
    read_only: bool = False

    def option(self) -> bytes:
        """Docker and Apptainer both read it as a line of CSV."""
        fields = [b"type=bind", b"source=" + self.source, b"destination=" + self.target]
        fields += [b"readonly"] * self.read_only
        csv.writer(line := io.StringIO()).writerow(map(os.fsdecode, fields))
        return b"--mount=" + os.fsencode(line.getvalue().removesuffix("\r\n"))


class Inside(NamedTuple):
    command: bytes
    """Empty for the image's own."""
    arguments: list[bytes]
    environment: dict[bytes, bytes]
    directory: bytes
    mounts: list[Mount]
    """Scratch comes first."""


def inside(site: Site, program: Program) -> Inside:
    job, scratch = site.job, site.scratch
    target = raw(job.string("ContainerTargetDir")) or scratch

    def moved(path: bytes) -> bytes:
        in_scratch = path == scratch or path.startswith(scratch + b"/")
        return target + path.removeprefix(scratch) if in_scratch else path

    mounts = [Mount(scratch, target)]
    if program.directory != scratch:
        mounts.append(Mount(program.directory, program.directory))
    command = raw(job.string("Cmd"))
    if program.transferred:
        command = moved(program.argv[0])
    elif job.boolean("TransferExecutable", True) and command:
        command = program.argv[0]
        if not command.startswith(os.path.join(program.directory, b"")):
            mounts.append(Mount(command, command, read_only=True))
    environment = {name: moved(value) for name, value in program.environment.items()}
    own = job_environment(job)
    if "PATH" not in own:
        del environment[b"PATH"]
    if "HOME" not in own:
        environment[b"HOME"] = target
    return Inside(command, program.argv[1:], environment, moved(program.directory), mounts)


def assigned_gpus(slot: ClassAd) -> list[str]:
    return slot.string("AssignedGPUs").replace(",", " ").split()
