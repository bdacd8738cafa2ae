"""The knobs that a schedd reads."""

from dataclasses import dataclass
from typing import Self

from kuntur_bus.ads import Pace
from kuntur_config import Config
from kuntur_pool.views import own_view
from kuntur_schedd.admission.rules import Rules
from kuntur_schedd.policy.site import SitePolicy


@dataclass(frozen=True, slots=True)
class Settings:
    host: str
    view: str
    uid_domain: str
    super_users: frozenset[str]
    lease_s: float
    router_timeout_s: float
    claim_worklife_s: float
    max_claims: int | None
    admission: Rules
    policy: SitePolicy
    history_bytes: int
    event_retention_s: int
    spool_bytes: int
    spool_retention_s: int
    pace: Pace

    @classmethod
    def read(cls, config: Config) -> Self:
        worklife_s = config.integer("CLAIM_WORKLIFE")
        return cls(
            host=config.text("FULL_HOSTNAME"),
            view=own_view(),
            uid_domain=config.text("UID_DOMAIN"),
            super_users=frozenset(config.names("QUEUE_SUPER_USERS")),
            lease_s=float(config.integer("JOB_DEFAULT_LEASE_DURATION")),
            router_timeout_s=float(config.integer("SCHEDD_ROUTER_TIMEOUT")),
            claim_worklife_s=float("inf") if worklife_s < 0 else worklife_s,
            max_claims=config.integer("MAX_JOBS_RUNNING")
            if config.text("MAX_JOBS_RUNNING")
            else None,
            admission=Rules.read(config),
            policy=SitePolicy.read(config),
            history_bytes=max(config.integer("MAX_HISTORY_LOG"), 1 << 20),
            event_retention_s=config.integer("EVENT_RETENTION"),
            spool_bytes=config.integer("MAX_SPOOL_PER_OWNER") << 20,
            spool_retention_s=config.integer("SPOOL_RETENTION"),
            pace=Pace.read(config),
        )
