"""Where a service's metrics are, and how Prometheus finds that out."""

import re
import socket

from kuntur_classad import Diagnostic, InputError
from kuntur_config import Config
from kuntur_pool.layout import LOOPBACK, Endpoint


def metrics_place(config: Config) -> Endpoint | None:
    """Port 0 is any that is free."""
    text = config.text("METRICS_LISTEN") or LOOPBACK
    if text.lower() == "none":
        return None
    try:
        if re.fullmatch("[0-9]+", text):
            raise ValueError(f"'{text}' lacks a host, as in {LOOPBACK}:{text}")
        if text.endswith(":0") or re.search(":[^]]*$", text) is None:
            return Endpoint(Endpoint.parse(text.removesuffix(":0")).host, 0)
        return Endpoint.parse(text)
    except ValueError as error:
        place = config.origin("METRICS_LISTEN")
        raise InputError(Diagnostic(f"METRICS_LISTEN: {error}", place)) from None


def listen_at(place: Endpoint) -> tuple[socket.socket, str]:
    """The socket, and the HOST:PORT to call it at. Raises OSError."""
    family = socket.AF_INET6 if ":" in place.host else socket.AF_INET
    listener = socket.create_server(place, family=family)
    host = socket.gethostname() if place.is_everywhere else place.host
    return listener, str(Endpoint(host, listener.getsockname()[1]))


def target(address: str, service: str, name: str) -> dict[str, object]:
    """An entry of a file for Prometheus' `file_sd_configs`."""
    return {"targets": [address], "labels": {"service": str(service), "name": name}}
