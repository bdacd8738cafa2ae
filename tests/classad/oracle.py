"""HTCondor's own evaluator, answering in the spelling of the conformance vectors."""

import classad2
import htcondor2  # noqa: F401  (registers the functions that the daemons have)

from kuntur_classad import Expr, RelTime
from tests.conformance.values import encode_value


def observe(text, my, target):
    """An ad is given as its string, since the bindings cut it off from its surroundings."""
    expr = classad2.ExprTree(text)
    try:
        printed = str(expr.simplify(my, target)).strip()
    except classad2.ClassAdException:
        return {"type": "error"}
    if printed.startswith("{"):
        size = classad2.ExprTree(f"size({text})").eval(my, target)
        return {
            "type": "list",
            "value": [observe(f"({text})[{i}]", my, target) for i in range(size)],
        }
    if printed.startswith("["):
        return {"type": "ad", "value": observe(f"string({text})", my, target)["value"]}
    if printed.startswith("relTime"):
        return encode_value(RelTime(expr.eval(my, target)))
    value = Expr(printed).evaluate()
    return encode_value(expr.eval(my, target) if isinstance(value, float) else value)
