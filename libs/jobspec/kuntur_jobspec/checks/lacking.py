"""What HTCondor does for a job and Kuntur does not. Adding a feature ends with deleting its row.

A job that could never start, or would run in the wrong surroundings, is refused. One that runs, but
without something that it asked for, gets a warning.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from kuntur_classad import Diagnostic, Expr, Place, Stored
from kuntur_jobspec.attributes.policy import DEFERRALS
from kuntur_jobspec.attributes.universes import Universe
from kuntur_jobspec.checks.submission import Severity, Submission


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
    """Any of these asks for the feature, if `asks` says so of its value. `*` stands for all."""
    commands: str = ""
    """That set them, where the attribute's name is not a spelling of the command."""
    asks: Callable[[Stored], bool] = _is_on


def _universe(universe: Universe, instead: str) -> Lack:
    feature = f"the {universe.name.lower()} universe"
    return Lack("error", feature, instead, "JobUniverse", asks=_is(universe))


_AS_VANILLA = "remove the line to run the program on one of the pool's machines"

LACKING = (
    _universe(Universe.PARALLEL, "use request_cpus to run the processes on one machine"),
    _universe(Universe.SCHEDULER, _AS_VANILLA),
    _universe(Universe.LOCAL, _AS_VANILLA),
    _universe(Universe.JAVA, "run a script that starts java, and transfer the jar files"),
    _universe(Universe.GRID, "submit to the other system directly"),
    Lack(
        "error",
        "containers",
        "run a script that starts the container itself",
        "WantContainer WantDocker",
        "container_image docker_image",
    ),
    Lack(
        "error",
        "interactive jobs",
        "'kuntur run -- COMMAND' runs one command and shows its output",
        "InteractiveJob",
    ),
    Lack(
        "error",
        "transfers from and to URLs",
        "let the job fetch and send these files itself",
        "WantTransferPluginMethods TransferPlugins OutputDestination",
        "output_destination transfer_plugins transfer_input_files transfer_output_remaps",
    ),
    Lack(
        "error",
        "common or public input files",
        "list them in transfer_input_files",
        "CommonInputFiles PublicInputFiles",
    ),
    Lack(
        "error",
        "checkpoints",
        "let the program keep its state on a shared filesystem",
        "SuccessCheckpointExitCode WantFTOnCheckpoint",
        "checkpoint_exit_code",
    ),
    Lack(
        "error",
        "starting a job at a set time",
        "submit it with 'hold = true', and release it from cron or at",
        " ".join(DEFERRALS),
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
        "assigning GPUs to jobs",
        "the job waits for a machine that advertises GPUs, and is not told which are its own",
        "RequestGPUs",
    ),
    Lack(
        "warning",
        "job policy: this expression is never evaluated",
        "hold, release or remove jobs with --constraint",
        "PeriodicHold PeriodicRelease PeriodicRemove PeriodicVacate OnExitHold",
    ),
    Lack(
        "warning",
        "retries: the job runs once, however it exits",
        "retry inside the job's script",
        "OnExitRemove",
        "max_retries retry_until success_exit_code",
        asks=lambda value: value is not True,
    ),
    Lack(
        "warning",
        "changing a job after an eviction",
        "ask for the largest amount from the start",
        "TransformOnEvict",
        "retry_request_memory retry_request_memory_max retry_request_memory_increase "
        "retry_request_disk on_evict_checks request_memory request_disk",
    ),
    Lack(
        "warning",
        "limits on a job's duration",
        "start the program with 'timeout'",
        "AllowedJobDuration AllowedExecuteDuration",
    ),
    Lack(
        "warning",
        "streaming",
        "with file transfer, output comes back when the job ends",
        "StreamOut StreamErr StreamIn",
    ),
    Lack(
        "warning",
        "$$(): the job sees this text as it stands",
        "let the job find the value on its machine",
        "*",
        asks=lambda value: "$$(" in (value.text if isinstance(value, Expr) else str(value)),
    ),
    Lack(
        "warning",
        "accounting groups or nice users",
        "the job counts as its owner's",
        "AccountingGroup",
        "accounting_group accounting_group_user nice_user",
    ),
    Lack(
        "warning",
        "concurrency limits",
        "max_materialize bounds how many jobs of one submission are in the queue at a time",
        "ConcurrencyLimits",
        "concurrency_limits concurrency_limits_expr",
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
        "output that depends on how a job ends: it is transferred on every exit, and only then",
        "write what must survive to a shared filesystem",
        "WhenToTransferOutput",
        asks=lambda value: value != "ON_EXIT",
    ),
    Lack(
        "warning",
        "keeping the directories of transferred files",
        "transfer the whole directory, and use transfer_output_remaps",
        "PreserveRelativePaths",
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
        "keeping finished jobs in the queue",
        "'kuntur history' lists them",
        "LeaveJobInQueue",
    ),
    Lack(
        "warning",
        "choosing how a job is stopped",
        "it gets SIGTERM, then SIGKILL",
        "KillSig RemoveKillSig HoldKillSig KillSigTimeout JobMaxVacateTime",
        asks=lambda value: value != "SIGTERM",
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
        "this setting of the job's process",
        "set it up in the job's script",
        "CoreSize StackSize PrimaryUnixGroup MountUnderScratch RemoteIwd",
    ),
    Lack(
        "warning",
        "this command",
        "the job runs as if the line were not there",
        "KeepClaimIdle NextJobStartDelay MaxTransferInputMB MaxTransferOutputMB JobMachineAttrs "
        "LastMatchListLength SkipIfDataflow ManifestDesired JobSetName JobStarterLog "
        "JobStarterDebug",
    ),
)


def check(submission: Submission) -> Iterator[Diagnostic]:
    for lack in LACKING:
        for place in dict.fromkeys(_places(submission, lack)):
            message = f"Kuntur does not support {lack.feature}"
            yield Diagnostic(message, place, lack.instead, lack.severity)
            if lack.severity == "error":
                break


def _places(submission: Submission, lack: Lack) -> Iterator[Place | None]:
    if lack.attributes == "*":
        yield from _places_by_text(submission, lack)
        return
    for attribute in lack.attributes.split():
        for value, job in submission.values(attribute).items():
            if lack.asks(value):
                yield submission.place(attribute, job, *lack.commands.split())
                break


def _places_by_text(submission: Submission, lack: Lack) -> Iterator[Place | None]:
    """For what is asked for inside of a value, of whichever command."""
    description = submission.description
    if description.verbatim:
        return
    for batch in description.batches:
        for definition in batch.macros.definitions.values():
            if lack.asks(definition.text):
                yield definition.place
                return
        if any(lack.asks(value) for item in batch.queue.items for value in item):
            yield batch.queue.place
            return
