"""Who may send what to whom. Decoders and the server's permissions both come from this table."""

from kuntur_proto.admin import Admin, Describe, GetKnobs
from kuntur_proto.ads import AdUpdate, CallRoll, QueryAds, Resend
from kuntur_proto.claims import Booted, Orders, Reports
from kuntur_proto.commands import Command, JobQuery
from kuntur_proto.copies import CopyRequest, GuestCommand
from kuntur_proto.events import Announce, ReadEvents
from kuntur_proto.files import FetchInputs, StageOutputs, StreamOutput
from kuntur_proto.handover import HandoverRequest
from kuntur_proto.machines import ExplainRun, MachineCommand
from kuntur_proto.matching import (
    Demand,
    Doubt,
    ExplainShape,
    MakeRoom,
    NegotiatorRequest,
    Offers,
    QueryShares,
    ShapeBy,
)
from kuntur_proto.routing import QueryRoutes, RouterRequest
from kuntur_proto.scouting import Findings, Questions
from kuntur_proto.sites import SiteNews, SiteRequest, SurveyPool
from kuntur_proto.spool import CheckpointRequest, SpoolCommand
from kuntur_proto.subjects import Role
from kuntur_proto.tail import Tail
from kuntur_proto.wire import Chunk

ROUTES: dict[tuple[Role, Role], object] = {
    (Role.USER, Role.SCHEDD): Chunk | Admin | Command | SpoolCommand | GuestCommand,
    (Role.USER, Role.COLLECTOR): Chunk | Admin | QueryAds | ReadEvents | SiteRequest | SurveyPool,
    (Role.USER, Role.NEGOTIATOR): Chunk | Admin | NegotiatorRequest,
    (Role.USER, Role.ROUTER): Chunk | Admin | RouterRequest,
    (Role.USER, Role.STARTD): Tail | Admin | MachineCommand,
    (Role.USER, Role.WEB): Admin,
    (Role.WEB, Role.SCHEDD): JobQuery,
    (Role.WEB, Role.COLLECTOR): QueryAds | ReadEvents | Announce,
    (Role.WEB, Role.NEGOTIATOR): ExplainShape | QueryShares,
    (Role.WEB, Role.ROUTER): Describe | GetKnobs | QueryRoutes,
    (Role.WEB, Role.STARTD): ExplainRun,
    (Role.SCHEDD, Role.ADS): Chunk | AdUpdate,
    (Role.SCHEDD, Role.NEGOTIATOR): Chunk | Demand,
    (Role.SCHEDD, Role.STARTD): Chunk | Orders,
    (Role.STARTD, Role.ADS): Chunk | AdUpdate,
    (Role.STARTD, Role.COLLECTOR): Announce,
    (Role.STARTD, Role.SCHEDD): Chunk
    | Reports
    | Booted
    | FetchInputs
    | StageOutputs
    | StreamOutput
    | CheckpointRequest,
    (Role.NEGOTIATOR, Role.SCHEDD): Chunk | Offers | ShapeBy | Doubt | Resend,
    (Role.NEGOTIATOR, Role.NEGOTIATOR): Chunk | Questions | Findings,
    (Role.NEGOTIATOR, Role.STARTD): Chunk | Resend | MakeRoom,
    (Role.ROUTER, Role.SCHEDD): Chunk
    | Resend
    | HandoverRequest
    | CopyRequest
    | FetchInputs
    | StageOutputs,
    (Role.ROUTER, Role.COLLECTOR): Chunk | QueryAds | SiteRequest | SurveyPool,
    (Role.NEGOTIATOR, Role.ADS): Chunk | SiteNews | Resend,
    (Role.COLLECTOR, Role.ADS): Chunk | SiteNews | Resend,
    (Role.COLLECTOR, Role.COLLECTOR): CallRoll,
    (Role.COLLECTOR, Role.SCHEDD): Resend,
    (Role.COLLECTOR, Role.STARTD): Resend,
    (Role.ARCHIVIST, Role.SCHEDD): GetKnobs,
    (Role.ARCHIVIST, Role.NEGOTIATOR): GetKnobs,
    (Role.ARCHIVIST, Role.COLLECTOR): GetKnobs,
    (Role.ARCHIVIST, Role.ROUTER): GetKnobs,
}
"""(sender, addressee): the union of the messages that may pass."""

EVENT_FAMILIES: dict[Role, tuple[str, ...]] = {
    Role.SCHEDD: ("job", "route", "service"),
    Role.NEGOTIATOR: ("match", "service"),
    Role.COLLECTOR: ("ad", "service"),
    Role.ROUTER: ("service",),
}
"""The events that each service may publish."""
