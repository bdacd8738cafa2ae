"""Which kind of job this is, and the image of one that runs in a container."""

from enum import IntEnum

from kuntur_classad import Stored
from kuntur_config.spelling import did_you_mean
from kuntur_jobspec.draft import Attributes, Draft
from kuntur_jobspec.grid import resource_fault
from kuntur_jobspec.scalars import unquoted, words


class Universe(IntEnum):
    VANILLA = 5
    SCHEDULER = 7
    GRID = 9
    JAVA = 10
    PARALLEL = 11
    LOCAL = 12


UNIVERSES = {
    **{universe.name.lower(): universe.value for universe in Universe},
    **{str(universe.value): universe.value for universe in Universe},
    "container": Universe.VANILLA.value,
    "docker": Universe.VANILLA.value,
}
WITH_SANDBOX = (Universe.VANILLA, Universe.JAVA, Universe.PARALLEL)
"""The universes whose jobs run on a startd."""


def universe(job: Draft) -> Attributes:
    name = (job.text("universe") or job.knob("DEFAULT_UNIVERSE") or "vanilla").lower()
    number = _number(job, "universe", name)
    attributes: dict[str, Stored | None] = {"JobUniverse": number}
    if number in (Universe.VANILLA, Universe.LOCAL):
        attributes |= _container(job, name)
    elif number == Universe.GRID:
        attributes["GridResource"] = _grid_resource(job)
        if remote := job.text("remote_universe").lower():
            attributes["Remote_JobUniverse"] = _number(job, "remote_universe", remote)
    elif number == Universe.PARALLEL:
        if (hosts := job.integer("machine_count")) is None:
            raise job.refusal("universe", "a parallel job needs 'machine_count'")
        attributes |= {"MinHosts": hosts, "MaxHosts": hosts}
        attributes |= {"WantIOProxy": True, "JobRequiresSandbox": True}
    return attributes


def image(job: Draft) -> Attributes:
    """Where a `container_image` comes from. One that is a file goes along with the inputs."""
    if not job.get("WantContainer") or not (name := unquoted(job.text("container_image"))):
        return {}
    kind = "WantSIF" if name.endswith(".sif") else "WantSandboxImage"
    attributes: dict[str, Stored] = {
        "ContainerImage": name,
        "WantDockerImage" if name.startswith("docker:") else kind: True,
    }
    scheme = name.partition(":")[0] if ":" in name else ""
    if scheme in ("instance", "library", "shub"):
        hint = "name a docker:// or oras:// image, a .sif file or a directory"
        raise job.refusal("container_image", f"an image cannot come from {scheme}://", hint)
    shared = tuple(words(job.knob("CONTAINER_SHARED_FS")))
    if job.get("TransferContainer") is False or name.startswith(shared):
        return attributes | {"ContainerImageSource": "local"}
    if scheme in ("docker", "oras"):
        return attributes | {"ContainerImageSource": scheme}
    return attributes | {
        "ContainerImage": name.rstrip("/").rpartition("/")[2],
        "ContainerImageFullPath": name,
        "ContainerImageSource": scheme or "cedar",
    }


def grid_type(job: Draft) -> str:
    """The kind of system that a grid job goes to; empty for any other job."""
    if job.get("JobUniverse") != Universe.GRID:
        return ""
    return job.string("GridResource").lower().partition(" ")[0]


def _number(job: Draft, command: str, name: str) -> int:
    if (number := UNIVERSES.get(name)) is None:
        hint = did_you_mean(name, UNIVERSES) or "leave the line out to run an ordinary program"
        raise job.refusal(command, f"Kuntur has no '{name}' universe", hint)
    return number


def _container(job: Draft, universe: str) -> Attributes:
    docker_image, container_image = unquoted(job.text("docker_image")), job.text("container_image")
    if container_image and (docker_image or universe == "docker"):
        message = "container_image does not go with docker_image or the docker universe"
        raise job.refusal("container_image", message, "keep one of the two")
    if docker_image and universe == "docker":
        return {"WantDocker": True, "DockerImage": docker_image}
    if docker_image:
        return {"WantContainer": True, "WantDockerImage": True, "DockerImage": docker_image}
    if container_image:
        return {"WantContainer": True}
    if universe in ("docker", "container"):
        raise job.refusal("universe", f"a {universe} job needs '{universe}_image'")
    return {}


def _grid_resource(job: Draft) -> str:
    if not (resource := job.text("grid_resource")):
        hint = "add a line such as 'grid_resource = batch slurm'"
        raise job.refusal("universe", "a grid job needs 'grid_resource'", hint)
    if fault := resource_fault(resource):
        raise job.refusal("grid_resource", fault.message, fault.hint)
    return resource
