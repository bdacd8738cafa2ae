"""Keeping a job back until its DeferralTime, with its slot claimed and its inputs in place."""

import asyncio
import time

from kuntur_classad import ClassAd, Expr
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_proto.verdicts import Rule

_LONGEST_SLEEP_S = 5.0
"""The wall clock may be set meanwhile."""
_TOO_LATE = Expr("time() > DeferralTime + (DeferralWindow ?: 0)")


async def await_start(job: ClassAd) -> Failed | None:
    now = time.time()
    start = job.integer("DeferralTime", now=now)
    window_s = max(job.integer("DeferralWindow", now=now), 0)
    if start and (late_s := int(now) - start) > window_s:
        rule = Rule("deferral_time", _TOO_LATE, job.string("DeferralTimePlace"))
        reason = (
            f"the job was ready {late_s} s after its deferral_time, and its deferral_window is "
            f"{window_s} s; edit DeferralTime or DeferralWindow, and release it"
        )
        return Failed(reason, HoldCode.MISSED_DEFERRAL, 0, rule.verdict("hold", job, None, now))
    while (left_s := start - time.time()) > 0:  # noqa: ASYNC110
        await asyncio.sleep(min(left_s, _LONGEST_SLEEP_S))
    return None
