"""What a pool's admin asks of one NATS server."""

from typing import Any

import orjson

from kuntur_bus import natspy
from kuntur_bus.dialing import Line
from kuntur_bus.errors import NoAnswerError, NotAdmittedError, RefusedError
from kuntur_proto.wire import Refusal

_RELOAD_S, _DESCRIBE_S = 30, 10


async def reload_server(url: str, seed: str, ca: str | None) -> None:
    """Has it read its files again, which drops only those who are no longer in them."""
    await _ask(url, seed, ca, "RELOAD", "reload", _RELOAD_S)


async def jetstream_of(url: str, seed: str, ca: str | None) -> dict[str, Any]:
    """The `config` and `stats` of its storage, as it runs now."""
    report = await _ask(url, seed, ca, "VARZ", "describe itself", _DESCRIBE_S)
    return dict(report["data"].get("jetstream", {}))


async def _ask(url: str, seed: str, ca: str | None, verb: str, what: str, timeout_s: float) -> Any:
    line = Line()
    await line.open([url], seed, ca)
    try:
        reply = await line.request(f"$SYS.REQ.SERVER.{line.server_id}.{verb}", timeout=timeout_s)
    except natspy.errors.Error:
        raise NoAnswerError(f"{url} did not answer the request to {what}") from None
    finally:
        await line.hang_up()
    answer = orjson.loads(reply.data)
    if error := answer.get("error"):
        raise RefusedError(Refusal(f"{url} could not {what}: {error['description']}"))
    return answer


async def admits(url: str, seed: str, ca: str | None) -> bool:
    """Raises NoConnectionError if it cannot be asked."""
    line = Line()
    try:
        await line.open([url], seed, ca)
    except NotAdmittedError:
        if line.were_credentials_refused:
            return False
        raise
    await line.hang_up()
    return True
