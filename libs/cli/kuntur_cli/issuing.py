"""What the commands that hand out tickets share."""

import io
import pwd
import re
import tempfile
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from kuntur_classad import Diagnostic
from kuntur_cli.arguments import UsageError
from kuntur_cli.output import emit, report
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.disk import Owner
from kuntur_pool.enrolment import changing_keys
from kuntur_pool.errors import PoolError
from kuntur_pool.layout import Endpoint
from kuntur_pool.tickets import read_ticket

_MAX_ID = 2**32 - 2


def server_url(text: str) -> str:
    try:
        Endpoint.of_url(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    return text


def file_owner(text: str) -> Owner:
    found = re.fullmatch("([0-9]{1,10})(?::([0-9]{1,10}))?", text)
    if found and max(owner := Owner(int(found[1]), int(found[2] or -1))) <= _MAX_ID:
        return owner
    try:
        account = pwd.getpwnam(text)
    except (KeyError, ValueError):
        raise ArgumentTypeError(f"'{text}' is not an account, a UID or UID:GID") from None
    return Owner(account.pw_uid, account.pw_gid)


def ticket_path(chosen: Path | None, name: str) -> Path:
    """Checked before any key is made. A folder gets a `ticket.json`."""
    path = chosen or Path(f"{name}.json")
    path = path / "ticket.json" if path.is_dir() else path
    if not path.absolute().parent.is_dir():
        hint = "name a file in a folder that exists"
        raise UsageError(Diagnostic(f"cannot write a ticket to '{path}'", hint=hint))
    if path.absolute() == PoolDirectory.locate().ticket_file:
        hint = "name a place outside the pool's home"
        raise UsageError(Diagnostic(f"cannot write a ticket to '{path}'", hint=hint))
    if path.is_file() and path.stat().st_size:
        try:
            read_ticket(path)
        except PoolError:
            hint = "delete it, or name another file with -o"
            raise UsageError(Diagnostic(f"'{path}' is there, and no ticket", hint=hint)) from None
    return path


@contextmanager
def printing_ticket(arguments: Namespace) -> Iterator[None]:
    """With `-o -`, the ticket that the block writes is printed, in place of the advice on it."""
    if arguments.output != Path("-"):
        yield
        return
    with tempfile.TemporaryDirectory() as private:
        arguments.output = Path(private, "ticket.json")
        with redirect_stdout(io.StringIO()):
            yield
        emit(arguments.output.read_text())


@contextmanager
def changing(directory: PoolDirectory) -> Iterator[list[str]]:
    """`changing_keys` in a home, with its warnings printed."""
    directory.require_home()
    with changing_keys(directory) as warnings:
        yield warnings
    warn(warnings)


def warn(warnings: Sequence[str]) -> None:
    report(*(Diagnostic(text, severity="warning") for text in warnings))
