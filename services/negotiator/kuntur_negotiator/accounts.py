"""Each submitter's past usage and priority: all that the negotiator stores."""

from dataclasses import dataclass

import msgspec

from kuntur_negotiator.settings import Settings
from kuntur_proto.matching import MAX_WEIGHT
from kuntur_proto.wire import Message, decode, encode

LEAST_PRIORITY = 0.5
_FORGET_AFTER_HALF_LIVES = 60


class Account(msgspec.Struct, omit_defaults=True):
    """A stored format."""

    updated_at: float
    recent: float = 0.0
    """The weight in use, averaged with a half-life."""
    total_s: float = 0.0
    """Weight times seconds."""
    last_used_at: float = 0.0
    factor: float | None = None
    floor: float = 0.0
    ceiling: float | None = None
    first_used_at: float = 0.0

    @property
    def real_priority(self) -> float:
        return max(self.recent, LEAST_PRIORITY)


class Books(Message, frozen=True):
    """A stored format."""

    accounts: dict[str, Account] = msgspec.field(default_factory=dict)
    limit_holders: dict[str, list[str]] = msgspec.field(default_factory=dict)
    """By schedd: the concurrency limits, quotas and ceilings that it may be using."""


@dataclass(slots=True)
class Accounts:
    settings: Settings
    books: Books
    unsaved: bool = False

    @classmethod
    def load(cls, settings: Settings, data: bytes | None) -> "Accounts":
        return cls(settings, Books() if data is None else decode(data, Books))

    def save(self, now: float) -> bytes:
        """Submitters whose usage has faded away, and who have no settings, are left out."""
        long_ago = now - max(_FORGET_AFTER_HALF_LIVES * self.settings.half_life_s, 86400)
        for name, account in list(self.books.accounts.items()):
            is_plain = account.factor is None and account.ceiling is None and not account.floor
            if is_plain and account.updated_at < long_ago:
                del self.books.accounts[name]
        self.unsaved = False
        return encode(self.books)

    def of(self, submitter: str, now: float) -> Account:
        accounts = self.books.accounts
        return accounts.get(submitter) or accounts.setdefault(submitter, Account(now))

    def advance(self, submitter: str, weight: float, now: float) -> Account:
        """Notes that the submitter has had this much in use since the last call."""
        account = self.of(submitter, now)
        elapsed_s = max(0.0, now - account.updated_at)
        kept = 0.5 ** (elapsed_s / self.settings.half_life_s)
        account.recent = kept * account.recent + (1 - kept) * weight
        account.updated_at = now
        if weight:
            account.total_s += weight * elapsed_s
            account.first_used_at = account.first_used_at or now - elapsed_s
            account.last_used_at, self.unsaved = now, True
        return account

    def factor(self, submitter: str) -> float:
        settings, account = self.settings, self.books.accounts.get(submitter)
        if account and account.factor:
            return account.factor
        if submitter.lower().startswith(settings.nice_group.lower() + "."):
            return settings.nice_factor
        inherited = (group.factor for group in settings.groups.find(submitter).lineage())
        return min(next(filter(None, inherited), settings.default_factor), MAX_WEIGHT)
