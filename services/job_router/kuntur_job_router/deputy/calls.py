"""What the router asks of its deputy."""

from kuntur_config.running import Ran
from kuntur_job_router.deputy.workdirs import WorkAnswer, WorkCall
from kuntur_proto.wire import Message


class Run(Message, frozen=True):
    argv: list[bytes]
    stdin: bytes
    timeout_s: float
    max_output_bytes: int
    cwd: bytes
    environment: dict[bytes, bytes]
    is_hook: bool = False


class Finished(Message, frozen=True):
    ran: Ran


class NotStarted(Message, frozen=True):
    cause: str


Call = Run | WorkCall
Answer = Finished | NotStarted | WorkAnswer
