"""Generated expressions give what classad2 gives. Set CLASSAD_SEEDS to try more seeds."""

import os
import random
import time

import pytest

from kuntur_classad import ClassAd, Expr, format_ads, parse_ads, parse_expr
from kuntur_classad.functions.registry import function_names
from tests.conformance.compare import same_value
from tests.conformance.values import encode_value

from . import generate

classad2 = pytest.importorskip("classad2")
oracle = pytest.importorskip("tests.classad.oracle")

CASES_PER_SEED = 2000


@pytest.fixture(params=["UTC", "EST5"])
def _zone(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("_zone")
@pytest.mark.parametrize("seed", range(int(os.environ.get("CLASSAD_SEEDS", "2"))))
def test_values_agree_with_classad2(seed):
    rng = random.Random(seed)
    theirs = classad2.ClassAd(generate.MY), classad2.ClassAd(generate.TARGET)
    ours = parse_ads(generate.MY + generate.TARGET)
    differences = []
    for _ in range(CASES_PER_SEED):
        text = generate.expression(rng) if rng.random() < 0.4 else generate.call(rng)
        value = parse_expr(text).evaluate(*ours)
        if isinstance(value, ClassAd):
            actual = {"type": "ad", "value": Expr(f"string({text})").evaluate(*ours)}
        else:
            actual = encode_value(value)
        if not same_value(expected := oracle.observe(text, *theirs), actual):
            differences.append((text, expected, actual))
    assert differences == []


def test_every_built_in_function_is_generated():
    built_in = {name for name in function_names() if not name.startswith("site")}
    assert built_in == {*generate.SIGNATURES, *generate.UNREPEATABLE}


@pytest.mark.parametrize("form", ["long", "new", "json"])
def test_classad2_reads_what_we_write(form):
    [ad] = parse_ads(generate.MY)
    del ad["a b"]  # HTCondor's long form has no quoted names
    ad.update(path="C:\\dir\\", quote='say "hi"', lines="a\nb", accent="naïve", fake="/Expr(1)/")
    kinds = classad2.ParserType
    kind = {"long": kinds.Old, "new": kinds.New, "json": kinds.JSON}[form]
    read = classad2.parseNext(format_ads([ad], form), kind)
    for name in ad:
        text = f"string({name})"
        assert oracle.observe(text, read, None) == encode_value(Expr(text).evaluate(ad)), name
