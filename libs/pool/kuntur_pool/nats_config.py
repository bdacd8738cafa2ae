"""The text of NATS's configuration, made from a pool's layout and keys.

A server runs in the pool's `nats` folder, so the folder can be mounted or copied anywhere.
"""

import json
from collections.abc import Sequence

from kuntur_bus.credentials import REPLY_PERMISSIONS, Credentials, Permissions, permissions
from kuntur_pool.keys import BusSecrets, public_key
from kuntur_pool.layout import Endpoint, Layout, Server
from kuntur_proto.subjects import Principal, Role, signing

USERS_FILE = "users.conf"
CHAIN_FILE, KEY_FILE, CA_FILE = "server.crt", "server.key", "ca.crt"

_RELOAD_PERMISSIONS = Permissions(
    publish=["$SYS.REQ.SERVER.*.RELOAD", "$SYS.REQ.SERVER.*.VARZ"], subscribe=["_INBOX.>"]
)

_SERVER = """\
# Written by Kuntur, which overwrites it. Run nats-server in this folder.
listen: "{listen}"
jetstream {{
  store_dir: {store}
  # The default syncs every two minutes: a power cut would lose acknowledged jobs.
  sync_interval: always
{limit}}}
# Until a silent peer is dropped, it is sent its share of the requests.
ping_interval: "{ping_s}s"
ping_max: 3
authorization {{ timeout: 10 }}
accounts {{
  include "{users}"
  SYS: {{ users: [{reloader}] }}
}}
system_account: SYS
"""

_NO_LIMIT = """\
  # The default is a share of what is free at the start, and would outlast the shortage.
  max_file_store: 1000TB
"""

_CLUSTER = """\
server_name: {name}
cluster {{
  name: kuntur
  listen: "{listen}"
  # Clients have the servers' names from their tickets, and may not reach their addresses.
  no_advertise: true
  authorization {{ user: route, password: "{password}", timeout: 10 }}
  routes: {routes}
  {tls}
}}
"""


def server_files(layout: Layout, secrets: BusSecrets) -> dict[str, str]:
    """`server.conf`, or `server-1.conf` and so on for a cluster."""
    files = {}
    for number, server in enumerate(layout.servers, 1):
        if server.listens_at:
            name = f"server-{number}" if server.route else "server"
            files[f"{name}.conf"] = _server(name, server, layout, secrets)
    return files


def _server(name: str, server: Server, layout: Layout, secrets: BusSecrets) -> str:
    assert server.listens_at is not None
    store = f"{layout.store}/{name}" if server.route else layout.store
    text = _SERVER.format(
        listen=server.listens_at,
        store=json.dumps(store, ensure_ascii=False),
        limit="" if server.route else _NO_LIMIT,
        ping_s=2 if server.route else 10,
        users=USERS_FILE,
        reloader=_user(secrets.reload_seed, _RELOAD_PERMISSIONS),
    )
    tls = f'cert_file: "{CHAIN_FILE}", key_file: "{KEY_FILE}", timeout: 10'
    if layout.tls:
        text += f"tls {{ {tls} }}\n"
    if server.route:
        tls += f', ca_file: "{CA_FILE}"' if layout.ca else ""
        login = f"route:{secrets.route_password}"
        text += _CLUSTER.format(
            name=name,
            listen=Endpoint(server.listens_at.host, server.route.port),
            password=secrets.route_password,
            routes=json.dumps([f"nats://{login}@{s.route}" for s in layout.servers if s != server]),
            tls=f"tls {{ {tls} }}" if layout.tls else "",
        )
    return text


def user_lines(everyone: Sequence[Credentials]) -> list[str]:
    startds = [c.principal for c in everyone if c.principal.role is Role.STARTD and not c.any_name]
    lines = []
    for credentials in everyone:
        principal, allowed = credentials.principal, permissions(credentials.principal)
        denied = Permissions([], [])
        if principal.role is Role.USER:
            signed = (_renamed(allowed, principal, s).publish for s in _signatures(credentials))
            allowed = allowed._replace(publish=[subject for some in signed for subject in some])
        if credentials.any_name:
            own = _own(allowed, principal)
            for other in startds:
                for subjects, more in zip(
                    denied, _renamed(own, principal, other.token), strict=True
                ):
                    subjects += more
            allowed = _renamed(allowed, principal, f"{principal.role}.*")
        lines.append(_user(credentials.seed, allowed, denied))
        if credentials.reply_seed:
            lines.append(_user(credentials.reply_seed, REPLY_PERMISSIONS))
    return lines


def users_file(account: str, lines: Sequence[str], witness_seed: str) -> str:
    return "\n".join(
        [
            "# Written by Kuntur, which overwrites it. Include it in a server's `accounts` block.",
            f'"{account}": {{ jetstream: enabled, users: [',
            *lines,
            "# This key can do nothing. A server that admits it has read this edition of the file.",
            _user(witness_seed, Permissions([], [])),
            "]}\n",
        ]
    )


def _signatures(user: Credentials) -> list[str]:
    """Root may hold a ticket from before it had a uid. No machine takes that for root's account."""
    uids = {user.uid, None} if user.principal.name == "root" else {user.uid}
    signers = (signing(user.principal, admin, uid) for admin in {user.admin, False} for uid in uids)
    return sorted(signer.signature for signer in signers)


def _own(allowed: Permissions, principal: Principal) -> Permissions:
    """The subjects that have its name in them."""
    name = f".{principal.token}."
    return Permissions(*([s for s in subjects if name in f"{s}."] for subjects in allowed))


def _renamed(allowed: Permissions, principal: Principal, token: str) -> Permissions:
    old, new = f".{principal.token}.", f".{token}."
    return Permissions(*([f"{s}.".replace(old, new)[:-1] for s in some] for some in allowed))


def _user(seed: str, allowed: Permissions, denied: Permissions | None = None) -> str:
    rules = {}
    for action, subjects in allowed._asdict().items():
        # To the server, an empty list of what is allowed means that everything is.
        rules[action] = {"allow": subjects} if subjects else {"deny": [">"]}
        if denied and (exceptions := getattr(denied, action)):
            rules[action]["deny"] = exceptions
    return json.dumps({"nkey": public_key(seed), "permissions": rules})
