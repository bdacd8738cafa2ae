"""Answers for expressions.jsonl."""

from kuntur_classad import InputError, parse_ads, parse_expr

from .values import encode_value


def answer(case):
    my, target = (parse_ads(case[k], "new")[0] if case.get(k) else None for k in ("my", "target"))
    try:
        expr = parse_expr(case["expr"])
    except InputError:
        return {"type": "syntax-error"}
    # classad2 hands out an ad as a copy, so the vectors show its members without its surroundings.
    return encode_value(expr.evaluate(my, target), detach=True)
