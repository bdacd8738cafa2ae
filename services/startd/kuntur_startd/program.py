"""From a job's ad and its slot's to the command, environment and streams of its process."""

import os
import signal

from kuntur_classad import ClassAd
from kuntur_classad.forms.long_form import LongForm
from kuntur_jobspec.arguments import job_argv, job_environment
from kuntur_pool import manifest
from kuntur_pool.accounts import Account
from kuntur_pool.manifest import NOWHERE, STDERR, STDOUT, raw
from kuntur_proto.jobs import JobStatus
from kuntur_startd.deputy.calls import JOB_AD, MACHINE_AD, Limits, Program
from kuntur_startd.instructions import Launch

_PATH = b"/usr/local/bin:/usr/bin:/bin"

_KILL_SIGNALS = {JobStatus.REMOVED: "RemoveKillSig", JobStatus.HELD: "HoldKillSig"}

_SCRATCH_VARIABLES = (
    b"_CONDOR_SCRATCH_DIR",
    b"TMPDIR",
    b"TMP",
    b"TEMP",
    b"APPTAINER_CACHEDIR",
    b"SINGULARITY_CACHEDIR",
)

_THREAD_VARIABLES = (
    b"CUBACORES",
    b"GOMAXPROCS",
    b"JULIA_NUM_THREADS",
    b"MKL_NUM_THREADS",
    b"NUMEXPR_NUM_THREADS",
    b"OMP_NUM_THREADS",
    b"OMP_THREAD_LIMIT",
    b"OPENBLAS_NUM_THREADS",
    b"PYTHON_CPU_COUNT",
    b"ROOT_MAX_THREADS",
    b"TF_LOOP_PARALLEL_ITERATIONS",
    b"TF_NUM_THREADS",
)

_job_file, _machine_file = LongForm(), LongForm()


def program_for(launch: Launch, scratch: bytes, account: Account) -> Program:
    """Raises ValueError if the ad's arguments or environment are malformed."""
    ad = launch.ad
    directory = scratch if launch.transfer else raw(ad.string("Iwd"))
    command = raw(ad.string("Cmd"))
    stdin, stdout, stderr = (raw(ad.string(name)) or NOWHERE for name in ("In", "Out", "Err"))
    home = scratch if account.is_assigned else raw(account.home)
    sent = None
    if launch.transfer:
        if sent := manifest.sent_program(ad):
            command = sent.name
        if source := manifest.sent_stdin(ad):
            stdin = source.name
        if manifest.is_sent(ad, "Out"):
            stdout = STDOUT
        if manifest.is_sent(ad, "Err"):
            stderr = STDERR if STDERR in manifest.returned_streams(ad) else STDOUT
    return Program(
        argv=[os.path.join(directory, command), *map(raw, job_argv(ad))],
        environment=_environment(launch, scratch, directory, home),
        directory=directory,
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        transferred=sent is not None,
        ads={JOB_AD: raw(_job_file.text(ad)), MACHINE_AD: raw(_machine_file.text(launch.slot))},
        limits=_limits(launch),
    )


def kill_signal(ad: ClassAd, status: JobStatus) -> int:
    """What asks the job to leave. An attribute that names no signal counts as absent."""
    for attribute in filter(None, (_KILL_SIGNALS.get(status), "KillSig")):
        named = ad.evaluate(attribute)
        number = signal.Signals.__members__.get(named.upper()) if isinstance(named, str) else named
        if isinstance(number, int) and number in signal.valid_signals():
            return int(number)
    return int(signal.SIGTERM)


def _limits(launch: Launch) -> Limits:
    slot = launch.slot
    disk_kib = slot.integer("Disk"), launch.ad.integer("RequestDisk", target=slot)
    memory_mib = slot.integer("Memory") if slot.boolean("LimitsMemory", True) else 0
    return Limits(slot.integer("Cpus", 1), memory_mib, disk_kib)


def _environment(
    launch: Launch, scratch: bytes, directory: bytes, home: bytes
) -> dict[bytes, bytes]:
    defaults = dict.fromkeys(_THREAD_VARIABLES, b"%d" % launch.slot.integer("Cpus", 1))
    defaults |= {b"PATH": _PATH, b"HOME": home}
    own = {raw(name): raw(value) for name, value in job_environment(launch.ad).items()}
    fixed = dict.fromkeys(_SCRATCH_VARIABLES, scratch) | {
        b"BATCH_SYSTEM": b"HTCondor",
        b"_CONDOR_SLOT": raw(launch.slot.string("Name").partition("@")[0]),
        b"_CONDOR_JOB_IWD": directory,
        b"_CONDOR_JOB_AD": os.path.join(scratch, JOB_AD),
        b"_CONDOR_MACHINE_AD": os.path.join(scratch, MACHINE_AD),
    }
    of_slot = {raw(name): raw(value) for name, value in launch.environment.items()}
    return defaults | own | of_slot | fixed
