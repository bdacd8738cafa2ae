"""The knobs that a schedd reads."""

from dataclasses import dataclass
from typing import Self

from kuntur_config import Config


@dataclass(frozen=True, slots=True)
class Settings:
    host: str
    uid_domain: str
    super_users: frozenset[str]
    lease_s: float
    claim_worklife_s: float
    max_ad_bytes: int
    max_jobs_per_submission: int
    history_bytes: int
    event_retention_s: int
    update_interval_s: float
    ad_lifetime_s: float

    @classmethod
    def read(cls, config: Config) -> Self:
        worklife_s = config.integer("CLAIM_WORKLIFE")
        return cls(
            host=config.text("FULL_HOSTNAME"),
            uid_domain=config.text("UID_DOMAIN"),
            super_users=frozenset(config.names("QUEUE_SUPER_USERS")),
            lease_s=config.integer("JOB_DEFAULT_LEASE_DURATION"),
            claim_worklife_s=float("inf") if worklife_s < 0 else worklife_s,
            max_ad_bytes=config.integer("MAX_AD_SIZE"),
            max_jobs_per_submission=config.integer("MAX_JOBS_PER_SUBMISSION"),
            history_bytes=config.integer("MAX_HISTORY_LOG"),
            event_retention_s=config.integer("EVENT_RETENTION"),
            update_interval_s=config.integer("UPDATE_INTERVAL"),
            ad_lifetime_s=config.integer("CLASSAD_LIFETIME"),
        )
