"""Scripts for `cores`: a few ordinary ones, and the changes that make them odd."""

import json
from functools import cache
from typing import get_args

from kuntur_classad import AdTable, ClassAd, Expr
from kuntur_proto import ads, commands, copies, handover, machines, matching, sites, wire
from kuntur_proto.admin import Admin
from kuntur_proto.commands import Act, Action, Edit, Selection
from kuntur_proto.decisions import Decision
from kuntur_proto.events import Announce, ReadEvents
from kuntur_proto.files import FetchInputs, StageOutputs, StreamOutput
from kuntur_proto.itinerary import QueryItinerary
from kuntur_proto.jobs import Exited, JobId, JobStatus
from kuntur_proto.routes import ROUTES
from kuntur_proto.spool import CheckpointRequest, SpoolCommand
from kuntur_proto.subjects import POOL, Role
from kuntur_proto.tail import Tail
from tests.fuzz import cores, messages

_MOST_LINES = 16
_FOR_SHELLS = get_args(
    wire.Chunk
    | Admin
    | Announce
    | ReadEvents
    | Tail
    | SpoolCommand
    | CheckpointRequest
    | FetchInputs
    | StageOutputs
    | StreamOutput
)
_KINDS = [
    (role, to, kind)
    for (role, to), kinds in ROUTES.items()
    for kind in get_args(kinds) or [kinds]
    if to in (*cores.NAMES, Role.ADS) and kind not in _FOR_SHELLS
]
_JOB = {
    "Cmd": "/bin/work",
    "Iwd": "/work",
    "UserLog": "/work/log",
    "RequestMemory": 100,
    "RequestDisk": 100,
    "Requirements": Expr("TARGET.Cpus >= RequestCpus"),
}
_SITE = {"Name": "north", "GridResource": "batch slurm", "Requirements": True, "MyType": "Machine"}


def _line(role, name, to, message):
    return [role, name, to, messages.to_builtins(message)]


def _user(message, to=Role.SCHEDD, name="ann"):
    return _line(Role.USER, name, to, message)


def _router(message):
    return _line(Role.ROUTER, POOL, Role.SCHEDD, message)


def _jobs(**more):
    return AdTable(ClassAd(_JOB | more), ("RequestCpus",), [(1,), (2,)])


def _submit(**more):
    return [_user(commands.ReserveCluster("k")), _user(commands.Submit("k", 1, _jobs(**more)))]


@cache
def stories():
    mine, fence, job = Selection((1,)), handover.Fence(1, 1), JobId(1, 0)
    asking = [
        _user(commands.QueryQueue()),
        _user(matching.ExplainShape("queue", 2), Role.NEGOTIATOR),
        _user(machines.ExplainRun("queue", job), Role.STARTD),
        _user(ads.QueryAds(), Role.COLLECTOR),
        _user(matching.QueryShares(), Role.NEGOTIATOR),
    ]
    meddling = [
        _user(Act("h", Action.HOLD, mine)),
        _user(Edit("e", mine, ClassAd({"JobPrio": 1}))),
        _user(Act("r", Action.RELEASE, mine)),
        _user(Act("x", Action.REMOVE, mine)),
    ]
    rules = {
        "PeriodicHold": Expr("JobStatus == 2 && time() > JobCurrentStartDate + 2"),
        "PeriodicRelease": Expr("NumJobStarts < 2"),
        "OnExitRemove": Expr("ExitCode == 0"),
        "ConcurrencyLimits": "licence:2",
        "Args": "$$(Name) $$([Memory + 1])",
    }
    routing = [
        _router(
            handover.Steer(fence, (handover.Take(job, 1, ("batch", "slurm"), Decision("v", ())),))
        ),
        _router(handover.Watch(fence, 0, 0)),
        _router(handover.Steer(fence, (handover.Mirror(1, "7", JobStatus.RUNNING, 1),))),
        _user(QueryItinerary(job)),
        _router(handover.Steer(fence, (handover.Close(1, Exited(), True),))),
    ]
    copying = [
        _router(copies.OpenCopies("source", fence)),
        _router(copies.PlaceCopies(1, 1, 1, (copies.Batch("ann", (1, 2), _jobs()),))),
        _router(copies.EditCopies(1, {2: ClassAd({"JobPrio": 1})})),
        11,
        _router(copies.WatchCopies(1, 0, 0)),
        _router(copies.CancelCopies(1, (2,))),
        _router(copies.ForgetCopies(1, (1, 2))),
    ]
    attach = [_router(handover.Attach("router", "true"))]
    watch = [_router(handover.Watch(fence, 0, 0))]
    site = [_user(sites.Advertise(ClassAd(_SITE)), Role.COLLECTOR, "root"), 1]
    grid = _submit(JobUniverse=9, GridResource="$$(GridResource)", Requirements=True)
    return {
        "running": [*_submit(), 1, *asking, 11],
        "meddling": [*_submit(), *meddling],
        "rules": [*_submit(**rules), 3, 3, 11],
        "routing": [*attach, *_submit(), *watch, *routing],
        "copying": copying,
        "grid": [*site, *attach, *grid, *watch, *asking[:2], *routing[:2]],
    }


def as_bytes(script):
    return "".join(f"{json.dumps(line)}\n" for line in script).encode()


@cache
def overheard():
    """For each story, what its cores say to each other."""
    pools = [cores.play(as_bytes(story), None) for story in stories().values()]
    return [_line(*sender, to, said) for pool in pools for sender, to, said in pool.traffic]


def mutate(data, rng):
    script = [json.loads(line) for line in data.splitlines()]
    for _ in range(rng.randint(1, 5)):
        roll, at = rng.random(), rng.randint(0, len(script))
        if roll < 0.5 and script:
            # The longer lines have the ads.
            (at,) = rng.choices(range(len(script)), [len(str(line)) ** 2 for line in script])
            script[at] = _varied(script[at], rng)
        elif roll < 0.7:
            script.insert(at, _varied(rng.choice(overheard()), rng))
        elif roll < 0.75:
            script.insert(at, rng.choice(rng.choice(list(stories().values()))))
        elif roll < 0.95:
            script.insert(at, _invented(rng))
        else:
            script.insert(at, _varied(0, rng))
    while len(script) > _MOST_LINES:
        del script[rng.randrange(len(script))]
    return as_bytes(script)


def _varied(line, rng):
    if not isinstance(line, list):
        return rng.choice([0.5, 6, 40, 100, 4000, 1e6])
    role, name, to, message = line
    for _ in range(rng.choice([1, 1, 2, 4])):
        message = messages.vary(message, messages.type_of(ROUTES[role, to]), rng)
    return [role, name, to, message]


def _invented(rng):
    role, to, kind = rng.choice(_KINDS)
    usual = {Role.USER: rng.choice(["ann", "root"]), **cores.NAMES}.get(role, POOL)
    name = rng.choice([usual, usual, usual, "other", "é b@c"])
    return [role, name, to, messages.invent(messages.type_of(kind), rng)]
