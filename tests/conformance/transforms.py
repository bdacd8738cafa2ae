"""Answers the transform vectors."""

from kuntur_classad import InputError, parse_ads
from kuntur_config import load_config
from kuntur_jobspec import read_transform

from .values import encode_stored


def answer(case):
    (ad,) = parse_ads(case["ad"], "long")
    config = load_config(None, environ={})
    try:
        outcome = read_transform(case["transform"], name="r", place=None, config=config).apply(ad)
    except InputError as error:
        return {"accepted": False, "message": str(error)}
    output = {name: encode_stored(stored) for name, stored in outcome.ad.items()}
    return {"accepted": True, "output": output}
