"""Answers for ads.jsonl."""

from kuntur_classad import InputError, parse_ads

from .values import encode_attributes


def answer(case):
    try:
        ads = parse_ads(case["text"], case["form"])
    except InputError:
        return {"accepted": False}
    return {"accepted": True, "ads": [encode_attributes(ad) for ad in ads]}
