"""Acting as a job's owner. The owner's deputy does it, without the router's credentials."""

import asyncio
import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kuntur_bus.service import Shell
from kuntur_config.running import Ran
from kuntur_job_router.deputy.calls import Answer, Call, NotStarted, Run
from kuntur_job_router.deputy.session import kill_followers
from kuntur_pool.accounts import AccountError
from kuntur_pool.deputies import Deputies
from kuntur_pool.deputy import Deputy, DeputyFaultError, DeputyLostError
from kuntur_proto.users import User

__all__ = ["AccountError", "Accounts", "InterruptedCallError", "NotStartedError", "Ran"]

PATH = "/usr/local/bin:/usr/bin:/bin"
GRACE_S = 30.0
"""A deputy that is silent for this long after a program's time is up is replaced."""


class NotStartedError(AccountError):
    """The program has not run. The text is the cause alone, such as 'it is not executable'."""


class InterruptedCallError(AccountError):
    """The deputy has failed. The call may or may not have been carried out."""


class Accounts:
    """Calls run side by side. Each raises AccountError if it has no answer."""

    def __init__(self, shell: Shell) -> None:
        self._deputies = Deputies(shell, "kuntur_job_router.deputy", Answer, _kill_programs)

    async def run(
        self,
        owner: User,
        argv: Sequence[str],
        *,
        stdin: bytes = b"",
        timeout_s: float,
        max_output_bytes: int,
        cwd: Path | str | None = None,
        env: Mapping[str, str] | None = None,
        is_hook: bool = False,
    ) -> Ran:
        """`env` comes on top of PATH, HOME, USER and LOGNAME. Cancelling stops no program."""
        with _as_account_error(owner):
            deputy = self._deputies.of(owner)
            variables = {"PATH": PATH, "HOME": deputy.account.home}
            variables |= dict.fromkeys(("USER", "LOGNAME"), owner.name)
            call = Run(
                [os.fsencode(word) for word in argv],
                stdin,
                timeout_s,
                max_output_bytes,
                os.fsencode(cwd or "/"),
                {os.fsencode(k): os.fsencode(v) for k, v in {**variables, **(env or {})}.items()},
                is_hook,
            )
            try:
                async with asyncio.timeout(timeout_s + GRACE_S):
                    answer = await deputy.call(call)
            except TimeoutError:
                deputy.dismiss()
                raise DeputyFaultError("it has stopped answering") from None
        if isinstance(answer, NotStarted):
            raise NotStartedError(answer.cause)
        ran: Ran = answer.ran
        return ran

    async def call(self, owner: User, call: Call) -> Any:
        with _as_account_error(owner):
            return await self._deputies.of(owner).call(call)

    def stop(self) -> None:
        """Kills whatever still runs."""
        self._deputies.dismiss()


@contextlib.contextmanager
def _as_account_error(owner: User) -> Iterator[None]:
    deputy = f"the router's process for '{owner}'"
    try:
        yield
    except DeputyLostError:
        raise InterruptedCallError(f"{deputy} has died") from None
    except DeputyFaultError as error:
        raise InterruptedCallError(f"{deputy} has failed: {error}") from None
    except OSError as error:
        raise AccountError(f"{deputy} cannot be started: {error}") from None


async def _kill_programs(deputy: Deputy) -> None:
    kill_followers(deputy.pid)
