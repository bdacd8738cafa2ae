"""The plugins for http, https and file."""

import base64
import encodings.idna  # noqa: F401  sockets load it late, when the account may be unable to
import errno
import os
import shutil
import stat
import string
import time
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, unquote_to_bytes, urlsplit

_SILENCE_S = 300
_PAUSES_S = (0.2, 2.0)
_BLOCK_BYTES = 1024 * 1024


def fetch_file(url: str, path: Path) -> None:
    parts = urlsplit(url)
    if parts.netloc not in ("", "localhost"):
        raise OSError(errno.EINVAL, "a file URL names no other host; write file:///path")
    source = Path(unquote(parts.path, errors="surrogateescape"))
    if not stat.S_ISREG(source.stat().st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
    shutil.copy(source, path)


def fetch_http(url: str, path: Path) -> None:
    """Tries again if the server is overloaded or the connection breaks."""
    pauses_s = iter(_PAUSES_S)
    while True:
        try:
            return _get(url, path)
        except HTTPError as error:
            failure = OSError(error.code, f"the server answered {error.code} {error.reason}")
            passing = error.code >= 500 or error.code == HTTPStatus.TOO_MANY_REQUESTS
        except URLError as error:
            cause = error.reason
            failure = cause if isinstance(cause, OSError) else OSError(errno.EINVAL, cause)
            passing = isinstance(cause, ConnectionError)
        except ConnectionError as error:
            failure, passing = error, True
        except HTTPException as error:
            failure, passing = OSError(errno.EPROTO, f"the exchange broke down: {error!r}"), True
        if not passing or not (pause_s := next(pauses_s, 0)):
            raise failure
        time.sleep(pause_s)


def _get(url: str, path: Path) -> None:
    with _opener().open(_request(url), timeout=_SILENCE_S) as response, path.open("wb") as file:
        shutil.copyfileobj(response, file, _BLOCK_BYTES)
        if response.length:  # http.client takes an early end for the end
            cause = f"the server hung up with {response.length} bytes still to send"
            raise ConnectionError(errno.ECONNRESET, cause)


def _request(url: str) -> request.Request:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    path, query = (quote(os.fsencode(p), string.punctuation) for p in (parts.path, parts.query))
    get = request.Request(parts._replace(netloc=host, path=path, query=query).geturl())
    if login:
        token = base64.b64encode(unquote_to_bytes(login if ":" in login else f"{login}:"))
        get.add_unredirected_header("Authorization", f"Basic {token.decode()}")
    return get


def _opener() -> request.OpenerDirector:
    """Unlike the default one, it follows a redirect to nothing but http and https."""
    opener = request.OpenerDirector()
    for handler in (
        request.ProxyHandler,
        request.UnknownHandler,
        request.HTTPHandler,
        request.HTTPSHandler,
        request.HTTPDefaultErrorHandler,
        request.HTTPRedirectHandler,
        request.HTTPErrorProcessor,
    ):
        opener.add_handler(handler())
    return opener
