"""What a pool's admin asks of one NATS server."""

import orjson

from kuntur_bus import natspy
from kuntur_bus.dialing import Line
from kuntur_bus.errors import NoAnswerError, NotAdmittedError, RefusedError
from kuntur_proto.wire import Refusal

_RELOAD_S = 30


async def reload_server(url: str, seed: str, ca: str | None) -> None:
    """Has it read its files again, which drops only those who are no longer in them."""
    line = Line()
    await line.open([url], seed, ca)
    try:
        reply = await line.request(f"$SYS.REQ.SERVER.{line.server_id}.RELOAD", timeout=_RELOAD_S)
    except natspy.errors.Error:
        raise NoAnswerError(f"{url} did not answer the request to reload") from None
    finally:
        await line.hang_up()
    if error := orjson.loads(reply.data).get("error"):
        raise RefusedError(Refusal(f"{url} could not reload: {error['description']}"))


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
