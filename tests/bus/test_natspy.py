import subprocess
import sys

PROGRAM = """
import sys
import kuntur_bus.connection
assert "aiohttp" not in sys.modules

from nats.aio import transport
assert transport.aiohttp.ClientSession is sys.modules["aiohttp"].ClientSession
"""


def test_aiohttp_is_imported_only_for_a_websocket():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
