"""What HTCondor does for a job and Kuntur does not. Adding a feature ends with deleting its row.

A job that could never start, or would run in the wrong surroundings, is refused. One that runs, but
without something that it asked for, gets a warning.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from kuntur_classad import Diagnostic, Expr, Place, Stored
from kuntur_jobspec.attributes.universes import Universe
from kuntur_jobspec.checks.submission import Severity, Submission
from kuntur_jobspec.commands import spellings
from kuntur_jobspec.transfers import split_files, url_plugins


def _is_on(value: Stored) -> bool:
    return value.text.lower() != "undefined" if isinstance(value, Expr) else bool(value)


def _is(wanted: Stored) -> Callable[[Stored], bool]:
    return lambda value: value == wanted


@dataclass(frozen=True, slots=True)
class Lack:
    severity: Severity
    feature: str
    """Completes 'Kuntur does not support ...'."""
    instead: str
    attributes: str
    """Any of these asks for the feature, if `asks` says so of its value."""
    commands: str = ""
    """That set them, where the attribute's name is not a spelling of the command."""
    asks: Callable[[Stored], bool] = _is_on
    sign: str = ""
    """What stands in the line that is to blame."""


def _universe(universe: Universe, instead: str) -> Lack:
    feature = f"the {universe.name.lower()} universe"
    return Lack("error", feature, instead, "JobUniverse", asks=_is(universe))


_AS_VANILLA = "remove the line to run the program on one of the pool's machines"

LACKING = (
    _universe(Universe.PARALLEL, "use request_cpus to run the processes on one machine"),
    _universe(Universe.SCHEDULER, _AS_VANILLA),
    _universe(Universe.LOCAL, _AS_VANILLA),
    _universe(Universe.JAVA, "run a script that starts java, and transfer the jar files"),
    Lack(
        "error",
        "images from oras:// registries",
        "fetch it with 'apptainer pull', and name the .sif file",
        "ContainerImageSource",
        "container_image",
        asks=_is("oras"),
    ),
    Lack(
        "warning",
        "forwarding ports or registry credentials to a container",
        "use 'docker_network_type = host', and an image that the machine can pull",
        "ContainerServiceNames DockerSendCredentials",
    ),
    Lack(
        "error",
        "interactive jobs",
        "'kuntur run -- COMMAND' runs one command and shows its output",
        "InteractiveJob",
    ),
    Lack(
        "error",
        "outputs to URLs",
        "let the job send these files itself",
        "OutputDestination TransferOutputRemaps Out Err",
        asks=lambda value: "://" in str(value),
    ),
    Lack(
        "warning",
        "checkpoint destinations",
        "checkpoints are kept by the schedd",
        "CheckpointDestination",
    ),
    Lack(
        "warning",
        "this kind of URL without a plugin",
        "only a machine that lists it in HasFileTransferPluginMethods can run the job",
        "WantTransferPluginMethods",
        "transfer_input_files container_image",
        asks=lambda methods: not url_plugins().keys() >= set(split_files(str(methods).lower())),
        sign="://",
    ),
    Lack(
        "error",
        "transfer plugins that a job brings",
        "let the job fetch these files itself, or ask the admin to install a plugin",
        "TransferPlugins",
    ),
    Lack(
        "error",
        "common or public input files",
        "list them in transfer_input_files",
        "CommonInputFiles PublicInputFiles",
    ),
    Lack(
        "error",
        "encrypting a job's files",
        "encrypt them before you submit, and decrypt them in the job",
        "EncryptExecuteDirectory EncryptInputFiles EncryptOutputFiles "
        "DontEncryptInputFiles DontEncryptOutputFiles",
    ),
    Lack(
        "error",
        "jobs that only pretend to run",
        "leave the job out",
        "IsNoopJob",
    ),
    Lack(
        "warning",
        "changing a job after an eviction",
        "retry_request_memory and retry_request_disk raise a request that was too small",
        "TransformOnEvict",
        "on_evict_checks",
        asks=lambda value: not {"RequestMemory", "RequestDisk"}.issuperset(str(value).split()),
    ),
    Lack(
        "warning",
        "streamed input",
        "with file transfer, the input is copied before the job starts",
        "StreamIn",
    ),
    Lack(
        "warning",
        "sending mail",
        "'kuntur wait' returns when the jobs end, and 'kuntur events --follow' shows each",
        "JobNotification",
    ),
    Lack(
        "warning",
        "grid credentials or tokens",
        "pass the credential's file in transfer_input_files",
        "x509userproxy UseX509UserProxy ScitokensFile UseScitokens OAuthServicesNeeded",
    ),
    Lack(
        "warning",
        "a directory for all output",
        "use initialdir or transfer_output_remaps",
        "OutputDirectory",
    ),
    Lack(
        "warning",
        "condor_chirp",
        "the job can report through its output files",
        "WantIOProxy",
        "want_io_proxy universe",
    ),
    Lack(
        "warning",
        "user logs in XML, or further details in them",
        "'kuntur events --json' gives the events to programs",
        "UserLogUseXML DAGManNodesLog JobAdInformationAttrs UserLogExecuteEventAttrs",
    ),
    Lack(
        "warning",
        "cutting a job off from the network",
        "start the program with 'unshare --user --net'",
        "WantJobNetworking",
        asks=_is(False),
    ),
    Lack(
        "warning",
        "setting limits, group, mounts or directory of a job's process",
        "set them up in the job's script",
        "CoreSize StackSize PrimaryUnixGroup MountUnderScratch RemoteIwd",
    ),
    Lack(
        "warning",
        "tuning claims, transfers or diagnostics for one job",
        "the job runs as if the line were not there",
        "KeepClaimIdle NextJobStartDelay MaxTransferInputMB MaxTransferOutputMB "
        "LastMatchListLength SkipIfDataflow ManifestDesired JobSetName JobStarterLog "
        "JobStarterDebug",
    ),
)


_KEYS = [frozenset(lack.attributes.lower().split()) for lack in LACKING]


def check(submission: Submission) -> Iterator[Diagnostic]:
    present = set(map(str.lower, submission.attributes))
    for lack, keys in zip(LACKING, _KEYS, strict=True):
        if keys.isdisjoint(present):
            continue
        for place in dict.fromkeys(_places(submission, lack)):
            message = f"Kuntur does not support {lack.feature}"
            yield Diagnostic(message, place, lack.instead, lack.severity)
            if lack.severity == "error":
                break


def _places(submission: Submission, lack: Lack) -> Iterator[Place | None]:
    description = submission.description
    for attribute in lack.attributes.split():
        values = submission.values(attribute)
        if (job := next((job for v, job in values.items() if lack.asks(v)), None)) is None:
            continue
        commands = lack.commands.split()
        lines = {command: description.find(spellings(command), job) for command in commands}
        signed = [command for command, line in lines.items() if line and lack.sign in line.text]
        yield submission.place(attribute, job, *signed, *commands)
