"""One deputy for each account that a service is working for."""

from collections.abc import Awaitable, Callable
from functools import partial

from kuntur_bus.service import Shell
from kuntur_pool.accounts import find_account
from kuntur_pool.deputy import IDLE_S, Deputy
from kuntur_proto.users import User


class Deputies:
    def __init__(
        self,
        shell: Shell,
        module: str,
        answers: object,
        wind_up: Callable[[Deputy], Awaitable[None]] | None = None,
    ) -> None:
        """The other arguments are those of `Deputy` and its `attend`."""
        self._shell, self._module, self._answers, self._wind_up = shell, module, answers, wind_up
        self._by_owner: dict[User, Deputy] = {}
        shell.every(IDLE_S, self._dismiss_idle)

    def of(self, owner: User) -> Deputy:
        """Starts one if none lives. Raises AccountError or OSError."""
        deputy = self._by_owner.get(owner)
        if deputy is None or deputy.lost:
            deputy = Deputy(self._module, find_account(owner), self._answers)
            self._by_owner[owner] = deputy
            self._shell.spawn(deputy.attend(self._wind_up and partial(self._wind_up, deputy)))
        return deputy

    def dismiss(self) -> None:
        for deputy in self._by_owner.values():
            deputy.dismiss()

    def _dismiss_idle(self) -> None:
        for owner in [owner for owner, deputy in self._by_owner.items() if deputy.idle]:
            self._by_owner.pop(owner).dismiss()
