"""Each reader of text, used as its commands use it. Only a diagnostic may come out."""

import contextlib
from functools import cache

from kuntur.htcondor.enums import JobEventType
from kuntur.htcondor.eventads import event_ad
from kuntur.logreading import LogReader
from kuntur_classad import (
    AdTable,
    ClassAd,
    Expr,
    explain_mismatch,
    format_ads,
    parse_ads,
    parse_expr,
    to_json,
    unparse,
)
from kuntur_classad.diagnostic import KunturError
from kuntur_cli.arguments import UsageError
from kuntur_cli.condor.printf import Source, compile_format
from kuntur_config import load_config, load_files
from kuntur_config.checks.values import check_values
from kuntur_config.text import decode_text
from kuntur_jobspec import SubmitContext, check_submission, read_submit, read_transform
from kuntur_jobspec.arguments import job_argv, job_environment
from kuntur_jobspec.routes import read_routes
from kuntur_jobspec.routes.checks import check_routes
from kuntur_jobspec.routes.trial import try_routes
from kuntur_pool.configs import describe_knob, find_mistakes
from kuntur_proto.verdicts import Rule, Verdict
from kuntur_proto.wire import decode, encode
from tests.classad import generate
from tests.fuzz import cores, scripts

NOW = 1_900_000_000.0
FORMS = ("long", "new", "json", "xml")
FILES = {"run.sh": "#!/bin/sh\n", "items.txt": "a 1\nb 2\n", "in/more.conf": "A = 1\n"}
"""What the scratch folder holds."""
_MOST_JOBS = 50
_JOB = """[ClusterId = 5; ProcId = 2; Owner = "ann"; Cmd = "/bin/sim"; JobUniverse = 5;
JobStatus = 1; RequestCpus = 2; RequestMemory = 2048; Scaled = RequestCpus * 10; Raw = "\\377";
Requirements = TARGET.Memory >= RequestMemory; Big = real("INF"); Listed = {1, [a = 2]}]"""
_MACHINE = """[Name = "slot1@node"; Arch = "X86_64"; OpSys = "LINUX"; Cpus = 4; Memory = 4096;
Disk = 1000000; GPUs = 1; HasFileTransfer = true; PartitionableSlot = true; Requirements = true]"""


@contextlib.contextmanager
def diagnosed():
    try:
        yield
    except (KunturError, UsageError) as error:
        _show(error)


def expression(data, folder):
    written, my, target = _text(data), _ad(generate.MY), _ad(generate.TARGET)
    for old_syntax in (False, True):
        expr = None
        with diagnosed():
            expr = parse_expr(written, old_syntax=old_syntax)
        if expr is not None:
            assert parse_expr(expr.text).text == expr.text
            parse_expr(unparse(expr, old_syntax=True), old_syntax=True)
    expr = Expr(written)  # as it comes off the wire: not parsed yet
    value = expr.evaluate(my, target, now=NOW)
    _show(unparse(value), unparse(value, old_syntax=True))
    job = ClassAd({"Requirements": expr}, my)
    _show(explain_mismatch(job, target, now=NOW))
    job.references(["Requirements"])
    _carry(ClassAd({"A": expr}), ClassAd)
    _carry(Rule("rule", expr).verdict("hold", my, target, NOW), Verdict)


def ads(data, folder):
    for given in FORMS:
        read = []
        with diagnosed():
            read = parse_ads(decode_text(data, "ads"), given)
        for ad in read[:3]:
            _show(*(unparse(ad.evaluate(name, now=NOW)) for name in ad), to_json(ad))
            _carry(ad, ClassAd)
        for form in FORMS if read else ():
            _show(written := format_ads(read, form))
            again = parse_ads(written, form)
            assert _names(again) == _names(read), form


def config(data, folder):
    with diagnosed():
        loaded = _load(data, folder)
        _show(*(mistakes := find_mistakes(loaded)))
        for name in list(loaded.defined())[:20]:
            with diagnosed():
                encode(describe_knob(loaded, name))
        if all(mistake.severity != "error" for mistake in mistakes):
            cores.settings_in(loaded)


def settings(data, folder):
    """Knobs that the checks let through must serve to run a job."""
    read = None
    with diagnosed():
        loaded = _load(b"NUM_CPUS = 2\nMEMORY = 4096\nDISK = 1000000\n" + data, folder)
        if all(mistake.severity != "error" for mistake in check_values(loaded)):
            read = cores.settings_in(loaded)
    if read:
        cores.play(scripts.as_bytes(scripts.stories()["running"]), folder, read)


def submit(data, folder):
    context = SubmitContext(folder, "ann", {"HOME": str(folder)}, _defaults())
    with diagnosed():
        submit_file = read_submit(decode_text(data, "job.sub"), source="job.sub", context=context)
        if submit_file.description.size > _MOST_JOBS:
            return
        jobs = submit_file.jobs(1)
        _show(*submit_file.warnings, *check_submission(submit_file, jobs, [_ad(_MACHINE)]))
        _carry(jobs, AdTable)
        for job in list(jobs)[:2]:
            _show(format_ads([job], "long"))
            with contextlib.suppress(ValueError):  # `+Arguments` can hold anything
                job_argv(job), job_environment(job)


def transform(data, folder):
    with diagnosed():
        written = decode_text(data, "transform")
        outcome = read_transform(written, name="t", place=None, config=_defaults()).apply(_ad(_JOB))
        _carry(outcome.ad, ClassAd)
        _show(format_ads([outcome.ad], "long"))


def routes(data, folder):
    with diagnosed():
        loaded = _load(data, folder)
        table = read_routes(loaded)
        _show(*check_routes(table, loaded), *(route.as_text() for route in table.routes))
        trial = try_routes(table, _ad(_JOB), {}, NOW)
        _carry(trial, type(trial))
        encode((table.wants, table.reserves, table.router_name))
        encode([(route.max_jobs, route.max_idle_jobs) for route in table.routes])


def user_log(data, folder):
    (path := folder / "job.log").write_bytes(data)
    with diagnosed():
        for event in LogReader(path).read():
            if event.number in list(JobEventType):
                _show(format_ads([event_ad(event, JobEventType(event.number))], "long"))


def printf(data, folder):
    """The first line is the format, and the rest what it shows."""
    form, _, shown = _text(data).partition("\n")
    with diagnosed():
        _show(compile_format(form, Source(shown))(_ad(_JOB)))


def _names(ads):
    """Of those that every form can spell."""
    return [{name for name in ad if name.isascii() and name.isidentifier()} for ad in ads if ad]


def _text(data):
    return data.decode(errors="surrogateescape")


def _show(*things):
    for thing in things:
        str(thing).encode(errors="surrogateescape")


def _carry(value, kind):
    decode(encode(value), kind)


def _load(data, folder):
    (path := folder / "site.conf").write_bytes(data)
    return load_files([path], directory=folder, environ={})


@cache
def _ad(written):
    return parse_ads(written, "new")[0]


@cache
def _defaults():
    return load_config(None, environ={})
