"""Answers the submit vectors."""

import argparse
import tempfile
from pathlib import Path

from kuntur_classad import ClassAd, Diagnostic, Expr, InputError, parse_ads
from kuntur_config import load_config
from kuntur_config.text import decode_text
from kuntur_jobspec import SubmitContext, read_submit
from kuntur_jobspec.arguments import job_argv

from .values import encode_stored

USER = "{user}"
KNOBS = {
    "ARCH": "X86_64",
    "OPSYS": "LINUX",
    "FULL_HOSTNAME": "ap.example.org",
    "UID_DOMAIN": "example.org",
    "FILESYSTEM_DOMAIN": "example.org",
    "SUBMIT_SKIP_FILECHECKS": "true",  # as in HTCondor: missing inputs are one of Kuntur's checks
}


class _Parser(argparse.ArgumentParser):
    def error(self, message):
        raise InputError(Diagnostic(message))


def answer(case):
    with tempfile.TemporaryDirectory() as name:
        cwd = Path(name).resolve()
        for relative, text in case.get("files", {}).items():
            (cwd / relative).parent.mkdir(parents=True, exist_ok=True)
            (cwd / relative).write_bytes(text.encode())
            (cwd / relative).chmod(0o755)
        (cwd / "job.sub").write_bytes(case["submit"].encode())
        try:
            submit_file = read(cwd, case.get("args", []), case.get("env", {}))
            jobs = [
                ClassAd({"ClusterId": 1, "ProcId": index}, job)
                for index, job in enumerate(submit_file.jobs(1))
            ]
        except InputError as error:
            return {"accepted": False, "message": str(error)}
    return {
        "accepted": True,
        "jobs": [
            {name: _encoded(job[name], cwd) for name in case.get("attrs", []) if name in job}
            for job in jobs
        ],
        "unused": [definition.name for definition in submit_file.unused],
        "argv": job_argv(jobs[0]) if jobs else [],
        "holds": [_holds(jobs[0], probe) for probe in case.get("probes", []) if jobs],
    }


def read(cwd, arguments, environment, name="job.sub"):
    """As `condor_submit NAME ARGUMENTS...` reads it."""
    parser = _Parser()
    parser.add_argument("settings", nargs="*")
    parser.add_argument("-append", "-a", action="append", default=[])
    parser.add_argument("-batch-name", dest="append", action="append", type="batch_name={}".format)
    parser.add_argument("-queue", nargs="*")
    options = parser.parse_intermixed_args(arguments)
    config = load_config(None, environ={f"_CONDOR_{k}": v for k, v in KNOBS.items()})
    return read_submit(
        decode_text((cwd / name).read_bytes(), name),
        source=name,
        context=SubmitContext(cwd, USER, {"TZ": "UTC", "LC_ALL": "C", **environment}, config),
        settings=options.settings,
        append=options.append,
        queue=None if options.queue is None else " ".join(options.queue),
    )


def _encoded(stored, cwd):
    if isinstance(stored, Expr):
        return encode_stored(Expr(stored.text.replace(str(cwd), "{cwd}")))
    return encode_stored(stored.replace(str(cwd), "{cwd}") if isinstance(stored, str) else stored)


def _holds(job, probe):
    (added,) = parse_ads(probe.get("set", "[]"), "new")
    (target,) = parse_ads(probe.get("target", "[]"), "new")
    return ClassAd(added, job).evaluate(probe["attr"], target) is True
