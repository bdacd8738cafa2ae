"""Reading what the server passes on, whatever bytes a sender has put in subjects and headers.

The server checks little of those, and nats-py stops reading for good at what it cannot decode. It
also splits a line at form feeds, which the server takes for part of a name.
"""

import re

from kuntur_bus.natspy import Client, parser

_WORDS = rb" +([^ \r\n]+) +([^ \r\n]+) +(([^ \r\n]+) +)?"
parser.MSG_RE = re.compile(rb"\AMSG" + _WORDS + rb"(\d+)\r\n")
parser.HMSG_RE = re.compile(rb"\AHMSG" + _WORDS + rb"(\d+) +(\d+)\r\n")

_PRINTABLE = re.compile(rb"[!-~]*")
_STATUS = re.compile(rb"NATS/1\.0 [0-9]{3}")


class WaryClient(Client):
    async def _process_msg(
        self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: bytes
    ) -> None:
        """No subject of Kuntur's is dropped here, and of headers it reads only the status."""
        if _PRINTABLE.fullmatch(subject + reply):
            status = headers and _STATUS.match(headers)
            headers = status[0] + b"\r\n\r\n" if status else b""
            await super()._process_msg(sid, subject, reply, data, headers)
