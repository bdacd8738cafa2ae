"""Makes a pool's home: its keys, and the configuration of its NATS servers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kuntur_pool.directory import PoolDirectory, account_name
from kuntur_pool.disk import Owner, store
from kuntur_pool.enrolment import changing_keys, write_for_nats
from kuntur_pool.errors import PoolError
from kuntur_pool.keys import bus_folder, bus_secrets, create_credentials, read_credentials
from kuntur_pool.layout import ACCOUNT, LOOPBACK, ROUTE_PORT, Endpoint, Layout, Server
from kuntur_pool.nats_config import CA_FILE, CHAIN_FILE, KEY_FILE, server_files
from kuntur_proto.subjects import Principal, Role

if TYPE_CHECKING:
    from kuntur_pool.certificates import Certificate

_CLUSTER_SIZES = (1, 3, 5)


@dataclass(frozen=True, slots=True)
class Wishes:
    """The options of `kuntur init` that describe the servers."""

    servers: Sequence[str] = ()
    existing: bool = False
    listen: str | None = None
    routes: Sequence[Endpoint] = ()
    tls: bool | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_ca: Path | None = None
    tls_names: Sequence[str] = ()
    account: str = ACCOUNT
    store: str = "."
    schedd: str | None = None
    on_change: str | None = None


def plan(directory: PoolDirectory, wishes: Wishes) -> tuple[Layout, "Certificate | None"]:
    from kuntur_pool.certificates import read_authority, read_certificate

    servers = _servers(wishes)
    asked = any(url.startswith("tls:") for url in wishes.servers) or bool(
        wishes.tls_cert or wishes.tls_ca or wishes.tls_names
    )
    if asked and wishes.tls is False:
        raise PoolError("--no-tls goes with neither a tls:// URL nor a --tls option; drop one")
    exposed = any(not (s.listens_at or s.reached_at).is_loopback for s in servers)
    tls = (asked or exposed) if wishes.tls is None else wishes.tls
    hosts = [at.host for server in servers for at in (server.reached_at, server.route) if at]
    hosts += wishes.tls_names
    certificate, ca = None, None
    if wishes.existing:
        ca = read_authority(wishes.tls_ca) if wishes.tls_ca else None
    elif wishes.tls_cert and wishes.tls_key:
        certificate = read_certificate(wishes.tls_cert, wishes.tls_key, wishes.tls_ca, hosts)
    elif wishes.tls_cert or wishes.tls_key or wishes.tls_ca:
        raise PoolError("a certificate of your own needs both --tls-cert and --tls-key")
    elif tls:
        certificate = own_certificate(directory, hosts)
    ca = certificate.ca if certificate else ca
    layout = Layout(servers, tls, ca, wishes.account, wishes.store, wishes.schedd, wishes.on_change)
    return layout, certificate


def own_certificate(directory: PoolDirectory, hosts: Iterable[str]) -> "Certificate":
    from kuntur_pool import certificates

    return certificates.own_certificate(bus_folder(directory.credentials_folder), hosts)


def require_same_store(old: Layout, new: Layout) -> None:
    def place(layout: Layout) -> object:
        return layout.account, layout.is_foreign or (layout.store, len(layout.servers) > 1)

    if place(old) != place(new):
        raise PoolError(
            "with these options the servers would not find the queues that they have now; "
            "keep --account, --store and the number of servers, or run 'kuntur backup', "
            "repeat this with --force, and run 'kuntur restore'"
        )


def configure(directory: PoolDirectory, layout: Layout, certificate: "Certificate | None") -> None:
    """Only writes files. The account that does this is the pool's first admin."""
    folder = directory.credentials_folder
    with changing_keys(directory, tell="never"):
        founder = Principal(Role.USER, account_name())
        if not ((known := read_credentials(folder, founder)) and known.admin):
            create_credentials(folder, founder, admin=True)
        files = {n: text.encode() for n, text in server_files(layout, bus_secrets(folder)).items()}
        if certificate:
            files |= {CHAIN_FILE: certificate.chain, KEY_FILE: certificate.key}
            files |= {CA_FILE: certificate.ca.encode()} if certificate.ca else {}
        for name, data in files.items():
            write_for_nats(directory.nats_folder / name, data)
        for stale in directory.nats_folder.glob("server*.conf"):
            if stale.name not in files:
                stale.unlink()
        store(directory.layout_file, layout, 0o644)


def hand_over_nats(directory: PoolDirectory, owner: Owner) -> None:
    """For a server that runs as another account. Later files follow the folder."""
    for path in (directory.nats_folder, *directory.nats_folder.rglob("*")):
        owner.take(path)


def _servers(wishes: Wishes) -> tuple[Server, ...]:
    places = [Endpoint.of_url(url) for url in wishes.servers or [f"nats://{LOOPBACK}"]]
    if len(set(places)) < len(places):
        raise PoolError("two of the servers have the same host and port; name each once")
    if everywhere := next((place for place in places if place.is_everywhere), None):
        raise PoolError(
            f"--server says where others reach a server, which {everywhere.host} does not; "
            f"name its host there, and add '--listen {everywhere.host}'"
        )
    if wishes.existing:
        if wishes.listen or wishes.routes or wishes.tls_cert or wishes.tls_key or wishes.tls_names:
            raise PoolError(
                "--existing servers keep their own listeners and certificates; "
                "give only their URLs, and --tls-ca if this machine does not know their authority"
            )
        return tuple(map(Server, places))
    if len(places) not in _CLUSTER_SIZES:
        raise PoolError(
            f"a cluster of {len(places)} survives no more losses than one of {len(places) - 1}; "
            "name 1, 3 or 5 servers"
        )
    for place in places:
        if not wishes.listen and not place.is_loopback:
            raise PoolError(
                f"nobody could reach {place}, because servers listen on loopback unless told "
                "otherwise; add '--listen 0.0.0.0', or the address to listen on"
            )
    return tuple(
        Server(place, Endpoint(wishes.listen or place.host, place.port), route)
        for place, route in zip(places, _routes(places, wishes.routes), strict=True)
    )


def _routes(places: Sequence[Endpoint], named: Sequence[Endpoint]) -> Sequence[Endpoint | None]:
    if named and (len(places) == 1 or len(set(named)) != len(places) or len(named) != len(places)):
        raise PoolError("give a different --route for each --server of a cluster, or none")
    if len(places) == 1:
        return [None]
    hosts = [place.host for place in places]
    return named or [Endpoint(h, ROUTE_PORT + hosts[:i].count(h)) for i, h in enumerate(hosts)]
