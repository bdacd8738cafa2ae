"""Requirements and Rank: what the file and the site say, and what the job needs besides."""

from collections.abc import Iterator, Set

from kuntur_classad import UNDEFINED, Expr, unparse
from kuntur_jobspec.attributes.policy import DEFERRALS
from kuntur_jobspec.attributes.universes import WITH_SANDBOX, Universe, grid_type
from kuntur_jobspec.draft import Attributes, Draft

_OPSYS_NAMES = frozenset(
    f"opsys{suffix}" for suffix in ("", "andver", "longname", "shortname", "name", "legacy")
)
_SAME_FILES = "(TARGET.FileSystemDomain == MY.FileSystemDomain)"
_ENCRYPTIONS = [f"{dont}Encrypt{way}Files" for dont in ("", "Dont") for way in ("Input", "Output")]
_ITS_TIME = (
    "(((time() + ScheddInterval) >= (DeferralTime - DeferralPrepTime)) "
    "&& (time() < (DeferralTime + DeferralWindow)))"
)


def rank(job: Draft) -> Attributes:
    own, added = job.stored("rank", knob="DEFAULT_RANK"), job.stored("", knob="APPEND_RANK")
    if own is not None and added is not None:
        return {"Rank": Expr(f"({unparse(own)}) + ({unparse(added)})")}
    return {"Rank": next((value for value in (own, added) if value is not None), 0.0)}


def needs(job: Draft) -> Attributes:
    """Which requests a slot might not meet: many amounts, but few sets of requirements."""
    disk = job.get("RequestDisk")
    return {
        "needs disk": None if disk is None else _may_exceed(disk, 0),
        "needs memory": _may_exceed(job.get("RequestMemory"), 1),
        "needs cpus": _may_exceed(job.get("RequestCpus"), 1),
    }


def requirements(job: Draft) -> Attributes:
    own = job.expression("requirements")
    if job.is_set("my.requirements"):
        if own is not None:
            job.warn("requirements", "this line is ignored, because '+Requirements' is set too")
        return {}
    vanilla = job.get("JobUniverse") == Universe.VANILLA and job.knob("APPEND_REQ_VANILLA")
    site = job.expression("", knob="APPEND_REQ_VANILLA" if vanilla else "APPEND_REQUIREMENTS")
    clauses, named = [], set[str]()
    for given in (own, site):
        if given is not None:
            references = given.references()
            if "requirements" in references.my | references.unscoped:
                hint = "to build on an earlier line, write $(requirements)"
                raise job.refusal("requirements", "the requirements refer to themselves", hint)
            clauses.append(f"({given.text})")
            named |= references.target | references.unscoped
    if grid_type(job) in ("", "condor"):  # other systems know nothing of slots
        for more in (_platform, _standard_resources, _custom_resources, _files, _abilities):
            clauses += more(job, named)
    return {"Requirements": Expr(" && ".join(clauses)) if clauses else True}


# `named` holds the machine's attributes that the given requirements speak of. A default clause
# about the same attribute is mostly left out: the user has taken charge of it.


def _platform(job: Draft, named: Set[str]) -> Iterator[str]:
    if job.get("JobUniverse") == Universe.JAVA:
        yield "TARGET.HasJava"
        return
    if "arch" not in named:
        yield f"(TARGET.Arch == {unparse(job.knob('ARCH'))})"
    if job.get("WantDocker") is True:
        yield "TARGET.HasDocker"
        if job.string("DockerNetworkType") not in ("", "host", "none", "nat"):
            yield "stringListMember(MY.DockerNetworkType, TARGET.DockerNetworks)"
    elif job.get("WantContainer") is True:
        yield "TARGET.HasContainer"
        if job.get("WantDockerImage"):
            yield "TARGET.HasDockerURL"
        else:
            yield "TARGET.HasSIF" if job.get("WantSIF") else "TARGET.HasSandboxImage"
    elif named.isdisjoint(_OPSYS_NAMES):
        yield f"(TARGET.OpSys == {unparse(job.knob('OPSYS'))})"


def _standard_resources(job: Draft, named: Set[str]) -> Iterator[str]:
    if job.get("needs disk") is None:
        if "disk" not in named:
            yield "(TARGET.Disk >= DiskUsage)"
    elif "disk" in named or job.get("needs disk"):
        yield "(TARGET.Disk >= RequestDisk)"
    if job.get("needs memory"):
        yield "(TARGET.Memory >= RequestMemory)"
    if job.get("needs cpus") and "cpus" not in named and job.get("JobUniverse") != Universe.GRID:
        yield "(TARGET.Cpus >= RequestCpus)"


def _may_exceed(request: object, least: int) -> bool:
    return request > least if isinstance(request, int | float) else request is not None


def _custom_resources(job: Draft, named: Set[str]) -> Iterator[str]:
    requests = [name for name in job.attribute_names() if name[:7].lower() == "request"]
    for request in sorted(requests, key=str.lower):
        resource = request[7:]
        if len(resource) < 2 or resource[0] == "_" or resource.lower() in named:
            continue
        if resource.lower() in ("cpus", "memory", "disk") or (stored := job.get(request)) is None:
            continue
        amount = stored.evaluate() if isinstance(stored, Expr) else stored
        if isinstance(amount, str):
            if amount:
                yield f"regexp({request}, TARGET.{resource})"
        elif amount is UNDEFINED or (type(amount) in (int, float) and _may_exceed(amount, 0)):
            if job.get(f"Require{resource}") is None:
                yield f"(TARGET.{resource} >= {request})"
            else:
                fitting = f"countMatches(MY.Require{resource}, TARGET.Available{resource})"
                yield f"({fitting} >= {request})"


def _files(job: Draft, named: Set[str]) -> Iterator[str]:
    if job.get("EncryptExecuteDirectory") is True:
        yield "TARGET.HasEncryptExecuteDirectory"
    if job.get("JobUniverse") not in WITH_SANDBOX:
        return
    should = job.string("ShouldTransferFiles").upper()
    may_share = should != "YES" and "filesystemdomain" not in named
    if should == "NO":
        if may_share:
            yield _SAME_FILES
    elif named.isdisjoint(("hasfiletransfer", "hasjobtransferplugins")):
        transfer = " && ".join(_transfer_abilities(job, named))
        yield f"({_SAME_FILES} || ({transfer}))" if may_share else f"({transfer})"


def _transfer_abilities(job: Draft, named: Set[str]) -> Iterator[str]:
    yield "TARGET.HasJobTransferPlugins" if job.get("TransferPlugins") else "TARGET.HasFileTransfer"
    if any(job.get(attribute) is not None for attribute in _ENCRYPTIONS):
        yield "TARGET.HasPerFileEncryption"
    if "hasfiletransferpluginmethods" not in named:
        for method in filter(None, job.string("WantTransferPluginMethods").split(",")):
            yield f"stringListIMember({unparse(method)}, TARGET.HasFileTransferPluginMethods)"


def _abilities(job: Draft, named: Set[str]) -> Iterator[str]:
    if any(job.get(attribute) is not None for attribute in DEFERRALS):
        if job.get("JobUniverse") != Universe.LOCAL:
            yield "TARGET.HasJobDeferral"
        yield _ITS_TIME
    if job.get("WantFTOnCheckpoint") is True and "hasselfcheckpointtransfers" not in named:
        yield "TARGET.HasSelfCheckpointTransfers"
    if job.text("cuda_version"):
        yield "CUDAVersion <= TARGET.CUDAMaxSupportedVersion"
