"""The shell script that runs a job at a site which has nothing of Kuntur, and what it leaves.

It starts in a directory that holds the inputs in `scratch`, and gathers all results in `returned`.
Users' text is in it only as quoted words.
"""

import os
import re
import shlex

from kuntur_classad import ClassAd
from kuntur_job_router.deputy.workdirs import EXIT, FAULT, RETURNED, SCRATCH, STARTED
from kuntur_jobspec.arguments import job_argv, job_environment
from kuntur_pool import manifest
from kuntur_pool.manifest import NOWHERE, STDERR, STDOUT, raw
from kuntur_pool.parcels import Source
from kuntur_proto.jobs import Exited, Usage

_NEW = "new"
_CPU_TIME = re.compile(r"(\d+)m(\d+(?:\.\d+)?)s")

# Whoever makes STARTED first, a copy or the router, decides whether the job runs.
_OPENING = f"""\
#!/bin/sh
export PATH="${{PATH:-/usr/local/bin:/usr/bin:/bin}}"
top=$PWD returned=$PWD/{RETURNED}
mkdir {STARTED} && mkdir -p {SCRATCH} {RETURNED}/{_NEW} && cd {SCRATCH} || exit 1
export _CONDOR_SCRATCH_DIR="$PWD"
finish() {{
    {{ echo "$1 $2"; times; }} >"$top/ending" && mv "$top/ending" "$returned/{EXIT}"
    [ "$2" = 0 ] || {{ ulimit -c 0; kill -"$2" $$; }}
    exit "$1"
}}
fail() {{ printf '%s on %s' "$1" "$(uname -n)" >"$returned/{FAULT}"; finish 127 0; }}
keep() {{ cp -RLl -- "$1" "$2" 2>/dev/null || {{ rm -rf "$2"; cp -RLp -- "$1" "$2"; }}; }}
"""
# File times move in ticks. Dating the inputs back shows even a change made at once.
_NOTE_INPUTS = f"""\
for name in * .*; do
    [ -f "$name" ] || continue
    touch -d '1 minute ago' "./$name" 2>/dev/null
    touch -r "./$name" "$top/{STARTED}/$name"
done
"""
_KEEP_CHANGED = f"""\
for name in * .*; do
    before=$top/{STARTED}/$name
    [ -f "$name" ] && [ "./$name" != "$program" ] || continue
    [ -e "$before" ] && ! [ "./$name" -nt "$before" ] && ! [ "./$name" -ot "$before" ] && continue
    keep "./$name" "$returned/{_NEW}/$name" || exit 1
done
"""
# A shell gives a signal and a high exit code the same status, but remarks only on the signal.
# The trap waits for the program: Slurm without cgroups loses track of an orphan.
_RUN = """\
[ -f "$program" ] && [ -x "$program" ] || fail "there is no program '$program' to run"
trap 'exit 143' TERM
exec 3>&2 2>"$top/remark"
({streams} && exec env -- {command}) 3>&-
code=$? signal=0
exec 2>&3
trap - TERM
[ "$code" -gt 128 ] && [ -s "$top/remark" ] && signal=$((code - 128))
"""


def moves_files(ad: ClassAd) -> bool:
    return ad.string("ShouldTransferFiles").upper() != "NO"


def script_for(ad: ClassAd) -> bytes:
    """Raises ValueError if the job cannot be run in this way, and FileError for a bad name."""
    if any(ad.boolean(want) for want in ("WantDocker", "WantContainer")):
        raise ValueError("it needs a container; start that from the job's own script")
    if moves_files(ad) and manifest.url_inputs(ad):
        raise ValueError("it has URLs among its inputs; let the job fetch them itself")
    listed = manifest.listed_outputs(ad)
    if not moves_files(ad):
        iwd = _word(ad.string("Iwd"))
        before, after = f'cd {iwd} || fail "there is no directory "{iwd}\n', ""
    elif listed is None:
        before, after = _NOTE_INPUTS, _KEEP_CHANGED
    else:
        kept = (f'keep {_word(s.path)} "$returned/{n}"\n' for n, s in enumerate(listed))
        before, after = "", "".join(kept)
    script = _OPENING + before + _run(ad) + after + 'finish "$code" "$signal"\n'
    if "\0" in script:
        raise ValueError("its arguments, environment or file names contain NUL")
    return raw(script)


def results(ad: ClassAd, exited: Exited) -> list[tuple[Source, bytes | None]]:
    """What to send from `returned`, each with the name that the job listed it under, if any."""
    if not moves_files(ad):
        return []
    streams = [(Source(name, name), None) for name in manifest.returned_streams(ad)]
    succeeded = exited == Exited(ad.integer("JobSuccessExitCode"))
    if not succeeded and ad.string("WhenToTransferOutput").upper() == "ON_SUCCESS":
        return [*streams]
    if (listed := manifest.listed_outputs(ad)) is None:
        return [*streams, (Source(raw(_NEW), b""), None)]
    return [*streams, *((Source(b"%d" % n, s.name), s.path) for n, s in enumerate(listed))]


def read_exit(text: str, wall_s: float = 0.0) -> tuple[Exited, Usage] | None:
    if not (status := re.match(r"(\d{1,3}) (\d{1,3})\n", text)):
        return None
    times = [60 * int(minutes) + float(seconds) for minutes, seconds in _CPU_TIME.findall(text)]
    user_s, system_s = times[2:] if len(times) == 4 else (0.0, 0.0)
    signal = int(status[2])
    exited = Exited(signal=signal) if signal else Exited(int(status[1]))
    return exited, Usage(wall_s, user_s, system_s)


def _run(ad: ClassAd) -> str:
    program = os.path.join(b".", raw(ad.string("Cmd")))  # noqa: PTH118  pathlib drops the dot
    stdin, stdout, stderr = (_word(ad.string(name) or NOWHERE) for name in ("In", "Out", "Err"))
    permit = ""
    if moves_files(ad):
        if sent := manifest.sent_program(ad):
            program, permit = b"./" + sent.name, 'chmod u+x "$program"\n'
        if source := manifest.sent_stdin(ad):
            stdin = _word(source.name)
        if manifest.is_sent(ad, "Out"):
            stdout = f'"$returned/{STDOUT.decode()}"'
        if manifest.is_sent(ad, "Err"):
            name = STDERR if STDERR in manifest.returned_streams(ad) else STDOUT
            stderr = f'"$returned/{name.decode()}"'
    command = [_word(f"{name}={value}") for name, value in job_environment(ad).items()]
    if b"=" in program:  # env would take it for a variable
        command.append('"$(command -v nice)" -n 0')
    command += ['"$program"', *map(_word, job_argv(ad))]
    streams = f"exec <{stdin} >{stdout} 2>{'&1' if stderr == stdout else stderr}"
    trial = f'why=$( ({streams}) 2>&1) || fail "$why"\n'
    run = _RUN.format(streams=streams, command=" ".join(command))
    return f"program={_word(program)}\n{permit}{trial}{run}"


def _word(text: str | bytes) -> str:
    return shlex.quote(text if isinstance(text, str) else text.decode(errors="surrogateescape"))
