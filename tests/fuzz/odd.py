"""Values that code tends to forget, and changes to a text that put them in."""

import math
import re
from functools import cache

from kuntur_classad.functions.registry import function_names
from tests.classad import generate

INTEGERS = [0, 1, 2, 3, 5, -1, -2, 255, 2**31 - 1, 2**31, -(2**31), 2**62, 2**63 - 1, -(2**63)]
REALS = [0.0, -0.0, 0.5, 1.0, -1.0, 60.0, 5e-324, 1e11, 1e15, 1e19, 1e308, -1e308]
REALS += [math.inf, -math.inf, math.nan]
STRINGS = [
    *("", " ", "a", "A", "*", ".", "..", "/", "@", ",", ":", "=", "-", "'", '"', "\\", "(", "["),
    *("\n", "\r", "\t", "\0", "\x1b", "\x85", "\xa0", "\u2028", "\ufeff", "\uffff", "a\n...\nb"),
    *("é", "ß", "İ", "\u212a", "\u017f", "²", "\u0663", "😀", "a b", "a.b", "a@b", "%s", "%", "{}"),
    *("\\ud800", "\\377", "\\0", "&#0;", "1\u212a", "$(" + "9" * 5000 + ")"),
    *("$(", "$(a)", "$$(a)", "$$([1/0])", "http://[", "a://b", "x" * 300, "é" * 3000, "x" * 5000),
    *("0", "-1", "1.0", "1e999", "nan", "inf", "1_0", "0x10", "9" * 20, "9" * 400, "9" * 5000),
]
EXPRESSIONS = [
    *("undefined", "error", "true", "false", "{}", "[]", "{{}}", "{undefined}", "[a = a]", "1 +"),
    *('real("INF")', 'real("-INF")', 'real("NaN")', '{real("INF"), real("-INF"), real("NaN")}'),
    *('"\\377"', '"\\001"', "absTime(9223372036854775807)", "absTime(-99999999999, 86399)"),
    *('relTime(real("NaN"))', 'relTime(real("INF"))', "relTime(1e308)", "{1e308, 1e308}", "time()"),
    *("MY", "TARGET", "parent", "TARGET.Memory", "MY.Requirements", "'a b'", 'eval("Rank")'),
    *map(str, INTEGERS),
    *(repr(real) for real in REALS if math.isfinite(real)),
    *('"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"' for text in STRINGS),
]
_TOKEN = re.compile(r'"[^"\n]*"|-?\d+(?:\.\d+)?|\w+|(?<==)[^=\n;]+')
_functions = cache(function_names)


def expression(rng):
    roll = rng.random()
    if roll < 0.6:
        return rng.choice(EXPRESSIONS)
    return call(rng) if roll < 0.85 else generate.expression(rng)


def call(rng):
    """Of any function, with arguments that suit it only in part."""
    name = rng.choice(_functions())
    suiting = {key.lower(): pools for key, pools in generate.SIGNATURES.items()}
    pools = suiting.get(name.lower(), [EXPRESSIONS])[: rng.randint(1, 6)]
    return f"{name}({', '.join(rng.choice(rng.choice([p, EXPRESSIONS])) for p in pools)})"


def text(rng):
    roll = rng.random()
    if roll < 0.15:
        return rng.choice(STRINGS) + rng.choice(["\udcff", *STRINGS])
    return rng.choice(STRINGS) if roll < 0.6 else expression(rng)


def with_odd_token(written, rng):
    tokens = list(_TOKEN.finditer(written))
    if not tokens:
        return text(rng)
    start, end = rng.choice(tokens).span()
    start, end = rng.choice([(start, end), (start, end), (start, start), (end, end)])
    return written[:start] + text(rng) + written[end:]


def with_line(written, line, rng):
    lines = written.split("\n")
    lines.insert(rng.randrange(len(lines)), line)
    return "\n".join(lines)
