"""File transfer under a claim. The startd asks in both directions, so it needs no listener."""

from kuntur_proto.jobs import Count
from kuntur_proto.wire import Message


class FetchInputs(Message, frozen=True):
    claim: str
    run: Count


class StageOutputs(Message, frozen=True):
    claim: str
    run: Count
