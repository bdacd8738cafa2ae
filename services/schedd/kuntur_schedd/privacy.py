"""Users see each other's jobs, but not their environments: `getenv` puts secrets there unasked."""

from collections.abc import Callable

from kuntur_classad import ClassAd
from kuntur_proto.privacy import PRIVATE
from kuntur_schedd.queue import overlay

View = Callable[[ClassAd], ClassAd]
"""Applied before any constraint, which could otherwise spell a secret out."""


def view_of(user: str | None, is_admin: bool) -> View:
    def view(job: ClassAd) -> ClassAd:
        if is_admin or (user and job.get("Owner") == user):
            return job
        hidden = [name for name in PRIVATE if name in job]
        return overlay(job, dict.fromkeys(hidden)) if hidden else job

    return view
