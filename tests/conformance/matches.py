"""Answers for matches.jsonl."""

from kuntur_classad import matches, parse_ads

from .values import encode_value


def answer(case):
    [job], [slot] = parse_ads(case["job"], "new"), parse_ads(case["slot"], "new")
    return {
        "match": matches(job, slot),
        "job_requirements": encode_value(job.evaluate("Requirements", slot)),
        "slot_requirements": encode_value(slot.evaluate("Requirements", job)),
        "job_rank": encode_value(job.evaluate("Rank", slot)),
        "slot_rank": encode_value(slot.evaluate("Rank", job)),
    }
