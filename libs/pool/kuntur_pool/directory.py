"""A pool's directory: where its parts are, and how a command reaches the pool.

Every command imports this module, so each method loads only what it needs.
"""

import os
import pwd
from pathlib import Path
from typing import TYPE_CHECKING, Self

from kuntur_pool.errors import PoolError, explained

if TYPE_CHECKING:
    from kuntur_bus.credentials import Credentials
    from kuntur_config import Config
    from kuntur_pool.layout import Layout
    from kuntur_pool.roster import Roster
    from kuntur_pool.tickets import Ticket

__all__ = ["PoolDirectory", "PoolError", "account_name", "user_folder"]

_SYSTEM_STATE = Path("/var/lib/kuntur")


class PoolDirectory:
    """A pool's *home*, which has its keys; or a directory elsewhere, which has a ticket to it."""

    def __init__(self, path: Path, ticket_file: Path | None = None) -> None:
        self.path = path.absolute()
        self.ticket_file = (ticket_file or self.path / "ticket.json").absolute()
        self.layout_file = self.path / "bus.json"
        self.config_folder = self.path / "config.d"
        self.credentials_folder = self.path / "credentials"
        self.nodes_folder = self.credentials_folder / "nodes"
        self.log_folder = self.path / "log"
        self.nats_folder = self.path / "nats"
        self.state_folder = self.path / "state"
        self.targets_folder = self.path / "targets"
        self.lock_file = self.path / "supervisor.lock"
        self.roster_file = self.path / "processes.json"

    @classmethod
    def locate(cls, path: Path | None = None) -> Self:
        """The given directory or ticket, else what KUNTUR_POOL names, else the personal pool."""
        if path is None and (named := os.environ.get("KUNTUR_POOL")):
            path = Path(named)
        if path and not path.is_dir() and (path.suffix == ".json" or path.exists()):
            # Jobs of other accounts could not pass through root's home directory.
            is_system = os.geteuid() == 0 and "XDG_STATE_HOME" not in os.environ
            state = _SYSTEM_STATE if is_system else user_folder("XDG_STATE_HOME", ".local/state")
            return cls(state / "node", path)
        return cls(path or user_folder("XDG_STATE_HOME", ".local/state") / "pool")

    def create(self) -> None:
        """Makes whichever folders are missing. Jobs of other accounts can pass through the top."""
        self.refuse_ticket()
        private = (self.credentials_folder, self.log_folder, self.nats_folder, self.state_folder)
        with explained(f"make a pool in {self.path}", "set KUNTUR_POOL to a folder of your own"):
            self.path.mkdir(0o755, parents=True, exist_ok=True)
            self.config_folder.mkdir(0o755, exist_ok=True)
            for folder in private:
                folder.mkdir(0o700, exist_ok=True)

    def log_file(self, service: str) -> Path:
        return self.log_folder / f"{service}.log"

    def config(self, subsystem: str = "TOOL", local_name: str | None = None) -> "Config":
        from kuntur_config import load_config

        return load_config(self.path, subsystem=subsystem, local_name=local_name)

    def roster(self) -> "Roster":
        from kuntur_pool.roster import Roster

        return Roster.read(self.roster_file)

    def is_up(self) -> bool:
        return self.roster().is_up()

    def is_listening(self, server_pid: int) -> bool:
        """The server writes this file once its streams are loaded and its port is open."""
        return any(self.nats_folder.glob(f"*_{server_pid}.ports"))

    def node_folders(self) -> list[Path]:
        return sorted(self.nodes_folder.glob("*/"))

    def layout(self) -> "Layout | None":
        from kuntur_pool.disk import load
        from kuntur_pool.layout import Layout

        return load(self.layout_file, Layout, "delete it, and run 'kuntur init' or 'kuntur up'")

    @property
    def has_ticket(self) -> bool:
        """Or has been told of one that is not there yet."""
        return self.ticket_file != self.path / "ticket.json" or os.path.lexists(self.ticket_file)

    def is_supervised(self) -> bool:
        """Whether `kuntur up`, `ps` and `down` are what this pool is run with."""
        return not self.has_ticket and (
            (layout := self.layout()) is None or layout.from_knobs or self.is_up()
        )

    def supervised_schedd(self) -> str | None:
        """The one that runs, if any does: the files may have been changed, or broken, since."""
        from kuntur_proto.subjects import Role, unescape

        roster = self.roster()
        names = (unescape(m.escaped_name) for m in roster.members if m.service == Role.SCHEDD)
        return next(names, None) if roster.is_up() else None

    def refuse_ticket(self) -> None:
        if self.has_ticket:
            raise PoolError(
                f"{self.ticket_file} is a ticket to a pool, and this command works on a pool's "
                "home; set KUNTUR_POOL to that directory, on the machine that has it"
            )

    def require_home(self) -> "Layout":
        self.refuse_ticket()
        if layout := self.layout():
            return layout
        raise PoolError(f"there is no pool in {self.path}; 'kuntur init' or 'kuntur up' makes one")

    def servers(self) -> list[str]:
        layout = self.layout()
        if layout is None or (layout.from_knobs and not self.is_up()):
            raise self._not_running()
        return list(layout.urls_from_home)

    def ticket(self) -> "Ticket":
        """The one that it has; in a home, that of this account."""
        from kuntur_pool.tickets import Ticket, read_ticket

        if not self.has_ticket:
            servers, layout = tuple(self.servers()), self.require_home()
            return Ticket(servers, (self.user_credentials(),), layout.ca, layout.schedd)
        if ticket := read_ticket(self.ticket_file):
            return ticket
        raise PoolError(f"there is no ticket {self.ticket_file}; the pool's admin makes one")

    def user_credentials(self) -> "Credentials":
        from kuntur_pool.keys import read_credentials
        from kuntur_proto.subjects import Principal, Role

        account, folder = account_name(), self.credentials_folder
        if os.access(folder, os.X_OK) and (
            credentials := read_credentials(folder, Principal(Role.USER, account))
        ):
            return credentials
        if self.is_supervised() and not self.is_up():
            raise self._not_running()
        raise PoolError(
            f"the pool in {self.path} has no credentials that {account} can read; have its admin "
            f"run 'kuntur user add {account}', and set KUNTUR_POOL to the ticket"
        )

    def _not_running(self) -> PoolError:
        return PoolError(
            f"the pool in {self.path} is not running; start it with 'kuntur up --detach'"
        )


def account_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        raise PoolError(
            f"user id {os.geteuid()} has no account, and jobs need an owner; add it to /etc/passwd"
        ) from None


def user_folder(variable: str, below_home: str) -> Path:
    """Kuntur's part of an XDG base directory. That standard has a relative value ignored."""
    base = Path(os.environ.get(variable, ""))
    if base.is_absolute():
        return base / "kuntur"
    try:
        return Path.home() / below_home / "kuntur"
    except RuntimeError:
        raise PoolError(f"this account has no home directory; set HOME or {variable}") from None
