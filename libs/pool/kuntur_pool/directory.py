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
    from kuntur_pool.roster import Roster

__all__ = ["PoolDirectory", "PoolError", "account_name", "user_folder"]


class PoolDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.config_folder = self.path / "config.d"
        self.credentials_folder = self.path / "credentials"
        self.log_folder = self.path / "log"
        self.nats_folder = self.path / "nats"
        self.state_folder = self.path / "state"
        self.lock_file = self.path / "supervisor.lock"
        self.roster_file = self.path / "processes.json"

    @classmethod
    def locate(cls, path: Path | None = None) -> Self:
        """The given directory, else the one that KUNTUR_POOL names, else the personal pool."""
        if path is None and (named := os.environ.get("KUNTUR_POOL")):
            path = Path(named)
        return cls(path or user_folder("XDG_STATE_HOME", ".local/state") / "pool")

    def create(self) -> None:
        """Makes whichever folders are missing. Jobs of other accounts can pass through the top."""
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

    def servers(self) -> list[str]:
        from kuntur_pool.roster import HOST

        roster = self.roster()
        if not roster.is_up():
            raise self._not_running()
        return [f"nats://{HOST}:{roster.port}"]

    def user_credentials(self) -> "Credentials":
        from kuntur_pool.keys import read_credentials
        from kuntur_proto.subjects import Principal, Role

        account = account_name()
        if credentials := read_credentials(self.credentials_folder, Principal(Role.USER, account)):
            return credentials
        if not self.is_up():
            raise self._not_running()
        raise PoolError(
            f"the pool in {self.path} has no credentials for {account}; "
            "run this as the account that started the pool"
        )

    def _not_running(self) -> PoolError:
        return PoolError(
            f"the pool in {self.path} is not running; start it with `kuntur up --detach`"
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
