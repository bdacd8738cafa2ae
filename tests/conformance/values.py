"""Values as the conformance vectors spell them."""

import math

from kuntur_classad import ERROR, UNDEFINED, AbsTime, ClassAd, Expr, RelTime

_TYPE_NAMES = {bool: "boolean", int: "integer", str: "string"}


def encode_value(value, *, detach=False):
    """With `detach`, the members of an ad are evaluated in a copy that stands alone."""
    if value is UNDEFINED or value is ERROR:
        return {"type": str(value)}
    if isinstance(value, float):
        return {"type": "real", "value": _real(value)}
    if isinstance(value, RelTime):
        return {"type": "reltime", "value": _real(value.seconds)}
    if isinstance(value, AbsTime):
        return {"type": "abstime", "value": value.seconds, "offset": value.offset}
    if isinstance(value, list):
        return {"type": "list", "value": [encode_value(item, detach=detach) for item in value]}
    if isinstance(value, ClassAd):
        return {
            "type": "classad",
            "value": encode_attributes(value.copy() if detach else value, detach=detach),
        }
    return {"type": _TYPE_NAMES[type(value)], "value": value}


def encode_attributes(ad, *, detach=False):
    """Every attribute of an ad, evaluated."""
    return {name: encode_value(ad.evaluate(name), detach=detach) for name in ad}


def encode_stored(stored):
    if isinstance(stored, Expr):
        return {"type": "expr", "text": stored.text}
    return encode_value(stored)


def _real(number):
    if math.isnan(number):
        return "NaN"
    return {math.inf: "INF", -math.inf: "-INF"}.get(number, number)
