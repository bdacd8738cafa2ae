"""What users ask a job router."""

from kuntur_proto.jobs import Count
from kuntur_proto.wire import Message


class QueryRoutes(Message, frozen=True):
    """Answered with an `AdPage`: an ad for each route and source schedd."""

    constraint: str | None = None
    projection: tuple[str, ...] | None = None
    limit: Count | None = None
    cursor: str | None = None
