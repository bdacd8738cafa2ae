"""Whether the work that was timed was really done."""

import re
from collections import Counter

from kuntur_classad import matches

SUBMITTED, STARTED, TERMINATED = "000", "001", "005"


class NotDoneError(Exception):
    pass


def require(condition, otherwise):
    if not condition:
        raise NotDoneError(otherwise)


def same(what, found, expected):
    """In any order, and each as often as it is expected."""
    found, expected = Counter(found), Counter(expected)
    for how, odd in (("missing", expected - found), ("too many", found - expected)):
        require(not odd, f"{what}: {odd.total()} {how}, such as {next(iter(odd), None)}")


def logged(text, code, count):
    """Each of a cluster's jobs has this event in the user log, once."""
    found = re.findall(rf"^{code} \(\d+\.(\d+)\.", text, re.MULTILINE)
    same(f"jobs with event {code} in the user log", map(int, found), range(count))


def succeeded(text, count):
    for code in (SUBMITTED, STARTED, TERMINATED):
        logged(text, code, count)
    good = text.count("Normal termination (return value 0)")
    require(good == count, f"{good} of {count} jobs have exited with 0")


def listed(text, cluster, count):
    """Held jobs, by ClusterId, ProcId and JobStatus, under any heading."""
    rows = (tuple(line.split()) for line in text.splitlines() if "ClusterId" not in line)
    same("listed jobs", rows, ((str(cluster), str(proc), "5") for proc in range(count)))


def matched(placed, jobs, slots):
    """`placed` has a slot's name for each ProcId. The plain evaluator is the judge."""
    same("matched jobs", list(placed), (job.integer("ProcId") for job in jobs))
    taken = Counter()
    for job in jobs:
        name = placed[proc := job.integer("ProcId")]
        require(name in slots and matches(job, slots[name]), f"job {proc} does not match {name}")
        for resource in ("Cpus", "Memory"):
            taken[name, resource] += job.integer(f"Request{resource}")
            require(taken[name, resource] <= slots[name][resource], f"{name} lacks {resource}")
    unused = [slots[name] for name in slots.keys() - placed.values()]
    for job in jobs:
        rank = job.real("Rank", target=slots[placed[proc := job.integer("ProcId")]])
        for slot in unused:
            is_better = job.real("Rank", target=slot) > rank and matches(job, slot)
            require(not is_better, f"job {proc} prefers {slot['Name']}, which is free")


def routed(jobs, count, mark):
    """Each of `count` sources has one copy, and only copies have the attribute `mark`."""
    copies = [job for job in jobs if "RoutedFromJobId" in job]
    sources = [f"{job['ClusterId']}.{job['ProcId']}" for job in jobs if mark not in job]
    require(len(sources) == count, f"{len(sources)} jobs lack {mark}, and {count} should")
    same("copies", (job.string("RoutedFromJobId") for job in copies), sources)
