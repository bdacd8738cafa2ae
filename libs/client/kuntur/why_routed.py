"""Puts into words what routing has done with a job, and what it waits for there."""

import shlex
import textwrap

from kuntur.wording import moment, sentence
from kuntur_classad import ClassAd
from kuntur_proto.decisions import Standing, describe_verdict
from kuntur_proto.itinerary import Itinerary, Leg, WaitsFor, Whereabouts, source_of
from kuntur_proto.jobs import JobId, JobStatus
from kuntur_proto.why import Explanation

_START_ROUTER = "Add JOB_ROUTER to DAEMON_LIST, or run 'kuntur serve job-router'."
_SEE_ROUTES = "'kuntur routes' shows how the routes stand now."


def in_routers_hands(id: JobId, job: ClassAd, where: Whereabouts) -> Explanation | None:
    """For a job that is idle or running."""
    idle = f"Job {id} is idle"
    match where.waits_for:
        case WaitsFor.COPY:
            return _handed_over(id, job, where)
        case WaitsFor.ROUTE if where.router_lives:
            return _kept_waiting(id, where.itinerary.legs[-1])
        case WaitsFor.VERDICT if where.router_lives:
            summary = f"{idle}: it waits for the job router's verdict, or for its translate hook."
            return Explanation(summary, cause="verdict")
        case WaitsFor.VERDICT | WaitsFor.ROUTE:
            fact = (
                "It may run here once the router has been silent for SCHEDD_ROUTER_TIMEOUT, "
                "unless a route with WaitWhenFull wants it."
            )
            summary = f"{idle}: it waits for the verdict of a job router that has not come back."
            return Explanation(summary, (fact,), (_START_ROUTER,), cause="no_router")
        case WaitsFor.ROUTER if where.router_lives:
            summary = f"{idle}: the job router is about to send it to its grid resource."
            return Explanation(summary, cause="verdict")
        case WaitsFor.ROUTER:
            summary = f"{idle}: it is a grid job, and no job router is running to send it off."
            return Explanation(summary, (), (_START_ROUTER,), cause="no_router")
    return None


def while_recalled(id: JobId, where: Whereabouts) -> tuple[list[str], list[str]]:
    """Evidence and advice for a job whose copy is being ended."""
    if where.recalled is None:
        return [], []
    fact = "Its copy is being removed. Until that is confirmed, it neither leaves nor runs again."
    advice = [] if where.router_lives else [_START_ROUTER]
    if where.itinerary.legs[-1].trouble or not where.router_lives:
        advice.append(f"If the site is gone for good, 'kuntur rm --force {id}' gives the copy up.")
    return [fact], advice


def routing_evidence(job: ClassAd, itinerary: Itinerary) -> list[str]:
    """The latest first."""
    evidence = [_describe(leg) for leg in reversed(itinerary.legs)]
    if itinerary.cut:
        evidence.append(f"{itinerary.cut} more routing decisions or attempts are no longer kept.")
    if source := source_of(job):
        route = f" on route {name}" if (name := job.string("RouteName")) else ""
        router = job.string("RoutedBy", "a job router")
        evidence.append(
            f"It is a copy of job {source.job} in the schedd {source.schedd}, made by "
            f"{router}{route}."
        )
    return evidence


def _handed_over(id: JobId, job: ClassAd, where: Whereabouts) -> Explanation:
    leg, status = where.itinerary.legs[-1], job.integer("JobStatus")
    route = f"route {leg.decision.chosen}" if leg.decision else "its grid_resource"
    evidence, advice, cause = [], [], "copy"
    if status != JobStatus.IDLE:
        state = "running" if status == JobStatus.RUNNING else "suspended"
        host = job.string("RemoteHost")
        on = "" if host in ("", leg.destination) else f" on {host}"
        summary, cause = (
            f"is {state}{on}, as copy {leg.copy} at '{leg.destination}', by {route}",
            "",
        )
    elif where.recalled is not None:
        summary = f"is idle: it has been called back from '{leg.destination}': {where.recalled}"
    elif leg.trouble:
        summary = f"is idle: {route} sends it to '{leg.destination}', but {leg.trouble}"
        cause = "destination"
        advice.append("The router keeps trying, with growing pauses.")
    elif leg.copy:
        summary = f"is idle: {route} has sent it to '{leg.destination}', where {leg.copy} waits"
    else:
        summary = f"is idle: {route} is sending it to '{leg.destination}'"
    if not where.router_lives and where.recalled is None:
        evidence.append("No job router is running, so this is the last that was heard of its copy.")
        advice.append(_START_ROUTER)
    if leg.copy and (schedd := leg.schedd_in_pool) is not None:
        command = shlex.join(["kuntur", "why", leg.copy, *([f"--schedd={schedd}"] * bool(schedd))])
        advice.append(f"'{command}' explains its copy.")
    return Explanation(sentence(f"Job {id} {summary}"), tuple(evidence), tuple(advice), cause=cause)


def _kept_waiting(id: JobId, leg: Leg) -> Explanation:
    verdicts = leg.decision.verdicts if leg.decision else ()
    if leg.trouble:
        chosen = leg.decision and leg.decision.chosen
        who = f"route {chosen}" if chosen else "the job router"
        summary = f"{who} could not take it: {leg.trouble.splitlines()[0]}"
        advice = f"Mend the cause. The router tries again by itself, and at once if {id} is edited."
        return Explanation(sentence(f"Job {id} is idle: {summary}"), (), (advice,), cause="trouble")
    awaited = [v for v in verdicts if v.standing in (Standing.FULL, Standing.THROTTLED)]
    which = "; ".join(f"{v.route} is {v.standing}" for v in awaited) or "none takes it now"
    summary = f"Job {id} is idle: it waits for a route, and {which}."
    return Explanation(summary, (), (_SEE_ROUTES,), cause="route")


def _describe(leg: Leg) -> str:
    when, route = moment(leg.at), leg.decision and leg.decision.chosen
    if leg.attempt:
        by = f"route {route}" if route else "its grid_resource"
        heading = f"Attempt {leg.attempt}, {when}: {by} sent it to '{leg.destination}'"
        heading += f", as {leg.copy}." if leg.copy else "."
    elif leg.trouble:
        heading = f"{f'Route {route}' if route else 'The job router'} could not take it {when}."
    elif leg.edited:
        heading = f"Route {route} edited it in place {when}: {', '.join(leg.edited)}."
    elif route:
        heading = f"Route {route} had nothing more to edit in it {when}."
    else:
        waits = leg.decision and leg.decision.waits
        heading = f"No route took it {when}, so it {'had to wait' if waits else 'stayed here'}."
    details = [leg.trouble] if leg.trouble else []
    if leg.ignored:
        details.append(
            f"It did not take {', '.join(leg.ignored)} from its copy or finalize hook: a job's "
            "identity, the names of its files and the schedd's record of it stay as they are."
        )
    if leg.ended_at is not None:
        details.append(sentence(f"The attempt ended {moment(leg.ended_at)}: {leg.ending}"))
    if leg.decision:
        details.append(f"Version {leg.decision.version} of the routes decided:")
        details += [f"  {describe_verdict(verdict)}" for verdict in leg.decision.verdicts]
    return "\n".join([heading, *(textwrap.indent(detail, "  ") for detail in details)])
