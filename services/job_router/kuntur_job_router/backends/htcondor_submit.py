"""The submit file that places a job's script in an HTCondor pool, with the job's own attributes."""

import re

from kuntur_classad import ClassAd, InputError, Stored, parse_stored, unparse
from kuntur_config.attributes import JOB_ATTRIBUTES
from kuntur_job_router.deputy.workdirs import LOG, RETURNED, SCRATCH, SCRIPT
from kuntur_jobspec.attributes.universes import Universe
from kuntur_jobspec.commands import COMMAND_OF
from kuntur_jobspec.grid import remote_attributes

TAG = "KunturTag"

_FIXED = f"""\
executable = {SCRIPT}
error = {LOG}
should_transfer_files = YES
when_to_transfer_output = ON_EXIT
transfer_input_files = {SCRATCH}
transfer_output_files = {RETURNED}
leave_in_queue = JobStatus == 4
notification = never
kill_sig = SIGKILL
"""
"""HTCondor signals only the script, which would wait for the program."""
_WANTED = re.compile(
    r"request.*|require.*|gpus(min|max).*|rank|jobprio|jobbatchname|jobdescription|projectname"
    r"|acctgroup|concurrencylimits|allowed(job|execute)duration|batch.*"
)
_BOOKKEEPING = re.compile(
    r"(job|num|last|total|cumulative|committed|remote|transfer|stream|exit|match|machineattr|routed"
    r"|route|managed|grid|submit|stage|spool|bytes|auth|x509|kuntur|vacate|hold|release|remove"
    r"|condor|orig).*|.*place|(my|target)type|(min|max|current)hosts|in|out|err|env|envdelim"
    r"|executablesize|globaljobid|servertime|osuser|shadowbday|hookkeyword"
)
_KNOWN = frozenset({*map(str.lower, JOB_ATTRIBUTES), *COMMAND_OF, "filesystemdomain"})


def submit_file(job: ClassAd, tag: str) -> str:
    """Raises ValueError if an attribute cannot be written in one."""
    used = job.references([name for name in job if _travels(name.lower())]).my - _KNOWN
    ad = ClassAd({n: job[n] for n in job if n.lower() in used or _travels(n.lower())})
    ad.update(remote_attributes(job))
    lines = [_FIXED, f'MY.{TAG} = "{tag}"\n']
    if ad.pop("JobUniverse", Universe.VANILLA) == Universe.GRID:
        lines.append(f"universe = grid\ngrid_resource = {_text(ad, 'GridResource')}\n")
    for name in ad:
        if name.lower() == "acctgroup":
            lines.append(f"accounting_group = {_text(ad, name)}\n")
        else:
            command = "requirements" if name.lower() == "requirements" else f"MY.{name}"
            lines.append(f"{command} = {_escaped(name, _old_syntax(name, ad[name]))}\n")
    return "".join([*lines, "queue\n"])


def _old_syntax(name: str, value: Stored) -> str:
    """It has no way to write a line's end, nor a backslash before a closing quote."""
    text = unparse(value, old_syntax=True)
    try:
        again = parse_stored(text, old_syntax=True)
    except InputError:
        raise _unwritable(name) from None
    if not name.isidentifier() or (isinstance(value, str) and again != value):
        raise _unwritable(name)
    return text


def _travels(key: str) -> bool:
    """What says where the job fits and whose it is. The script and the source see to the rest."""
    return bool(_WANTED.fullmatch(key)) or not (key in _KNOWN or _BOOKKEEPING.fullmatch(key))


def _text(ad: ClassAd, name: str) -> str:
    return _escaped(name, ad.string(name))


def _escaped(name: str, text: str) -> str:
    if re.search(r"[\0\r\n]|\\\s*\Z", text):
        raise _unwritable(name)
    return text.replace("$", "$(DOLLAR)")


def _unwritable(name: str) -> ValueError:
    return ValueError(
        f"HTCondor's submit files cannot express its attribute {name}; "
        "take line ends and a final backslash out of it"
    )
