"""`condor_job_router_info`."""

import time
from collections.abc import Iterator
from pathlib import Path

from kuntur_classad import ClassAd, format_ads, parse_ads
from kuntur_cli.arguments import read_input
from kuntur_cli.condor.options import Option, Syntax, lacking
from kuntur_cli.condor.pools import DEBUG
from kuntur_cli.output import emit, report, say
from kuntur_config import Config
from kuntur_jobspec.attributes.universes import Universe
from kuntur_jobspec.routes import Route, RouteTable, read_routes
from kuntur_jobspec.routes.trial import try_routes
from kuntur_pool.directory import PoolDirectory
from kuntur_proto.decisions import describe_verdict
from kuntur_proto.jobs import JobStatus
from kuntur_proto.routing import Trial
from kuntur_proto.subjects import Role

_SYNTAX = Syntax(
    "condor_job_router_info [OPTION ...]",
    Option("co[nfig]", "print the routes"),
    Option("ma[tch-jobs]", "say which route would take each job"),
    Option("route[-jobs] FILE", "and write the routed jobs to this file; - is standard output"),
    Option("j[obads] FILE", "the jobs; - is standard input"),
    Option("ig[nore-prior-routing]", "take each job as idle and never routed"),
    Option("diag[nostic]:HOW", "give every route's verdict, also where one takes the job"),
    DEBUG,
    lacking("lo[g-steps]", "compare the job with what -route-jobs makes of it"),
)
_PRIOR_ROUTING = ("Managed", "ManagedManager", "RoutedBy", "StageInStart", "StageInFinish")


def condor_job_router_info(argv: list[str]) -> int:
    line = _SYNTAX.read(argv)
    if line.words or not line.has("config", "match-jobs", "route-jobs"):
        raise _SYNTAX.error("give -config, or -match-jobs or -route-jobs with -jobads FILE")
    config = PoolDirectory.locate().config(Role.ROUTER)
    table = read_routes(config)
    report(*table.warnings, *(route.error for route in table.routes if route.error))
    if not table.routes:
        report("JobRouter is disabled.", "  the configuration has no routes")
    if line.has("config"):
        routes = [_described(n, route, config) for n, route in enumerate(table.routes, 1)]
        emit("\n".join(["", "", *(row for rows in routes for row in rows), ""]))
    if not line.has("match-jobs", "route-jobs"):
        return 0
    files = map(read_input, line.values("jobads"))
    jobs = [job for text, source in files for job in parse_ads(text, source=source)]
    say("\nMatching jobs against routes to find candidate jobs.")
    if not jobs:
        say("There are no jobs to match")
        return 0
    if line.has("ignore-prior-routing"):
        jobs = list(map(_as_new, jobs))
    trials = [trial for job in jobs if (trial := _match(table, job, line.has("diagnostic")))]
    say(f"{len(trials)} candidate jobs found")
    if file := line.value("route-jobs"):
        _write([trial.ad for trial in trials if trial.ad], file)
    return int(any(trial.error for trial in trials))


def _described(number: int, route: Route, config: Config) -> Iterator[str]:
    text = config.raw(f"JOB_ROUTER_ROUTE_{route.name}")
    requirements = route.requirements.text if route.requirements else ""
    fields = {
        "Name": f'"{route.name}"',
        "Source": route.name if text else route.place,
        "Universe": route.universe,
        "MaxJobs": -1 if route.max_jobs is None else route.max_jobs,
        "MaxIdleJobs": -1 if route.max_idle_jobs is None else route.max_idle_jobs,
        "GridResource": route.grid_resource,
        "Requirements": requirements,
    }
    yield f"Route {number}"
    yield from (f"{name:<13}: {value}" for name, value in fields.items())
    yield f"\tNAME {route.name}"
    yield from (f"\tUNIVERSE {it.name}" for it in Universe if it.value == route.universe)
    if requirements:
        yield f"\tREQUIREMENTS {requirements}"
    for rule in map(str.strip, (text or "").splitlines()):
        if rule and rule.split()[0].upper() not in ("NAME", "UNIVERSE", "REQUIREMENTS"):
            yield f"\t{rule}"
    yield ""


def _as_new(job: ClassAd) -> ClassAd:
    for name in _PRIOR_ROUTING:
        job.pop(name, None)
    job["JobStatus"] = JobStatus.IDLE.value
    return job


def _match(table: RouteTable, job: ClassAd, is_verbose: bool) -> Trial | None:
    source = f"src={job.integer('ClusterId')},{job.integer('ProcId')}"
    say(f"Checking Job {source} against all routes")
    if job.integer("JobStatus", JobStatus.IDLE) != JobStatus.IDLE:
        say(f"no route found for {source}\n  it is not idle; add -ignore-prior-routing")
        return None
    trial = try_routes(table, job, {}, time.time())
    report(*trial.notes, *filter(None, [trial.error]))
    if route := trial.decision.chosen:
        emit(f"\tRoute Matches: {route}\nFound candidate job {source},route={route}")
    else:
        say(f"no route found for {source}")
    if is_verbose or not route:
        for verdict in trial.decision.verdicts:
            say(f"  {describe_verdict(verdict)}")
    return trial if route else None


def _write(ads: list[ClassAd], file: str) -> None:
    text = "".join(format_ads([ad], "long").rstrip("\n") + "\n\n" for ad in ads)
    if file != "-":
        Path(file).write_text(text, errors="surrogateescape")
    elif text:
        emit(text)
