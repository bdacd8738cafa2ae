import subprocess
import sys

PROGRAM = """
import sys
import kuntur_bus.connection
assert "aiohttp" not in sys.modules and "nats.js" not in sys.modules
assert "importlib.metadata" not in sys.modules

from importlib.metadata import version
from nats.aio import client, transport
assert client.__version__ == version("nats-py")
assert transport.aiohttp.ClientSession is sys.modules["aiohttp"].ClientSession
import nats
assert nats.NATS().jetstream().__class__ is sys.modules["nats.js"].JetStreamContext
"""


def test_what_kuntur_does_not_use_is_imported_only_for_those_who_do():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
