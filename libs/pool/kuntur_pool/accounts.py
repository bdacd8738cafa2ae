"""The account under which this machine works for a user, and the accounts that it refuses."""

import contextlib
import grp
import os
import pwd
from typing import TYPE_CHECKING, NamedTuple

from kuntur_proto.users import User

if TYPE_CHECKING:
    from kuntur_config import Config

_NOBODY = (65534, 65535)
"""The kernel shows these in place of ids that it cannot map."""


class AccountError(Exception):
    """This service cannot act for the owner. The text says why."""


class Account(NamedTuple):
    name: str
    uid: int
    gid: int
    home: str
    is_assigned: bool = False
    """The machine has no entry for it, so it has no home and is in no group but its own."""


class AccountRules(NamedTuple):
    assignable: range = range(0)
    may_be_root: bool = True
    """If not, root's jobs get the uid after the assignable ones, which is nobody else's."""
    only_user: User | None = None
    """The one for whom a service without root can act."""


_rules = AccountRules()


def install_rules(rules: AccountRules) -> None:
    """For the whole process."""
    global _rules
    _rules = rules


def assignable_uids(config: "Config") -> range:
    """ASSIGNED_UID_MAX itself stands in for root."""
    return range(config.integer("ASSIGNED_UID_MIN"), config.integer("ASSIGNED_UID_MAX"))


def rules_of(config: "Config", *, may_be_root: bool) -> AccountRules:
    """For a service that runs as this process does."""
    only_user = None
    if uid := os.geteuid():
        try:
            only_user = User(pwd.getpwuid(uid).pw_name)
        except KeyError:
            only_user = User(str(uid))
    return AccountRules(assignable_uids(config), may_be_root, only_user)


def only_user() -> User | None:
    return _rules.only_user


def find_account(user: User) -> Account:
    if user.uid is not None:
        account = _assigned(user.name, user.uid)
    elif user.name == "root" and not _rules.may_be_root:
        account = _unclaimed(user.name, _rules.assignable.stop)
    else:
        account = _local(user.name)
    if os.geteuid() not in (0, account.uid):
        raise AccountError(f"only a service that runs as root can act for '{user}'")
    if account.uid == 0 and user.name != "root":
        raise AccountError(f"'{user}' has uid 0, which only root's own jobs may have")
    return account


def other_holder(uid: int, name: str) -> str | None:
    """Who has this id on this machine, as a user or as a group, unless it is the user `name`."""
    if uid in _NOBODY:
        return "the kernel's 'nobody'"
    with contextlib.suppress(KeyError):
        account = pwd.getpwuid(uid).pw_name
        return None if account == name else f"the account '{account}'"
    with contextlib.suppress(KeyError):
        return f"the group '{grp.getgrgid(uid).gr_name}'"
    return None


def _local(name: str) -> Account:
    try:
        entry = pwd.getpwnam(name)
    except (KeyError, ValueError):
        own_uid = os.geteuid()
        if own_uid and name == str(own_uid):  # a container may run under a uid that has no name
            return Account(name, own_uid, os.getegid(), "/")
        raise AccountError(f"there is no account '{name}'") from None
    return Account(name, entry.pw_uid, entry.pw_gid, entry.pw_dir)


def _assigned(name: str, uid: int) -> Account:
    allowed = _rules.assignable
    if uid not in allowed:
        raise AccountError(
            f"the pool has assigned uid {uid} to '{name}', but ASSIGNED_UID_MIN and "
            f"ASSIGNED_UID_MAX allow {allowed.start} to {allowed.stop - 1} here"
        )
    return _unclaimed(name, uid)


def _unclaimed(name: str, uid: int) -> Account:
    """A local account that only has the same name may be someone else's, and is not used."""
    if holder := other_holder(uid, name):
        raise AccountError(f"the pool has assigned uid {uid} to '{name}', but here it is {holder}")
    try:
        entry = pwd.getpwuid(uid)
    except KeyError:
        return Account(name, uid, uid, "/", is_assigned=True)
    return Account(name, uid, entry.pw_gid, entry.pw_dir)
