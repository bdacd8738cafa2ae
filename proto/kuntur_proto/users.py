"""A user, as far as the choice of their account goes."""

from typing import Annotated, NamedTuple

from msgspec import Meta

from kuntur_classad import ClassAd
from kuntur_proto.subjects import Principal, Signer

Uid = Annotated[int, Meta(ge=1, lt=2**31)]

OWNER_UID = "OwnerUid"
"""In the jobs of a user whose account is assigned. Only the schedd sets it."""


class User(NamedTuple):
    name: str
    uid: int | None = None
    """Assigned by the pool. None: on each machine, the local account of this name."""

    def __str__(self) -> str:
        return self.name


def user_of(sender: Principal) -> User:
    return User(sender.name, sender.uid if isinstance(sender, Signer) else None)


def owner_of(job: ClassAd) -> User:
    return User(job.string("Owner"), assigned_uid(job))


def assigned_uid(job: ClassAd) -> int | None:
    uid = job.get(OWNER_UID)
    return uid if type(uid) is int else None
