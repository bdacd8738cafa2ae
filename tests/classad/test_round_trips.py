"""What is printed parses back to the same thing."""

import json
import math
import random

import msgpack
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kuntur_classad import (
    ERROR,
    UNDEFINED,
    AbsTime,
    ClassAd,
    Expr,
    InputError,
    RelTime,
    format_ads,
    parse_ads,
    parse_expr,
    to_json,
    to_stored,
    unparse,
)
from kuntur_classad.parser import parse_tree
from kuntur_classad.printer import NEW_SYNTAX
from kuntur_classad.syntax import Chain, Name, Unary
from tests.conformance.values import encode_attributes, encode_value

from . import generate

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)

strings = st.one_of(
    st.text("\"'\\\n\r\t #;/Expr()é0"),
    st.text(),
    st.binary().map(lambda data: data.decode("utf-8", "surrogateescape")),
)
scalars = st.one_of(
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(),
    strings,
    st.sampled_from([UNDEFINED, ERROR]),
    st.builds(AbsTime, st.integers(-(2**40), 2**40), st.sampled_from([0, 19800, -3600, 7])),
    st.builds(RelTime, st.floats()),
)
names = st.sampled_from(["a", "Bc", "_1", "a b", "true", "it's", "é", "x.y", "#"])
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(names, inner.map(to_stored), max_size=3).map(ClassAd)
    ),
    max_leaves=6,
)
ads = st.dictionaries(names, values.map(to_stored), min_size=1, max_size=4).map(ClassAd)


def test_a_printed_expression_has_the_same_tree():
    rng = random.Random(0)
    for _ in range(1000):
        tree = parse_tree(generate.expression(rng, depth=3))
        assert parse_tree(NEW_SYNTAX.text(tree)) == tree


def test_any_run_of_tokens_is_refused_or_prints_faithfully():
    rng = random.Random(0)
    tokens = [*"1ae-+!.,;()[]{}?:=*/ \"'\\", "2.5", '"s"', "'q r'", "is", "?:", "=!=", "/**/"]
    accepted = 0
    for _ in range(20_000):
        try:
            tree = parse_tree("".join(rng.choices(tokens, k=rng.randint(1, 6))))
        except InputError:
            continue
        accepted += 1
        assert parse_tree(NEW_SYNTAX.text(tree)) == tree
    assert accepted > 500


def test_a_tree_built_by_hand_gets_the_parentheses_it_needs():
    a_or_b = Chain(("||",), (Name("a"), Name("b")))
    tree = Chain(("&&",), (a_or_b, Unary("!", a_or_b)))
    assert Expr.from_tree(tree).text == "(a || b) && !(a || b)"


@seeded
@given(values, st.booleans())
def test_a_printed_value_evaluates_to_itself(value, old_syntax):
    expr = parse_expr(unparse(value, old_syntax=old_syntax), old_syntax=old_syntax)
    assert encode_value(Expr(expr.text).evaluate()) == encode_value(value)


@pytest.mark.parametrize("form", ["long", "new", "json", "xml"])
@seeded
@given(st.lists(ads, max_size=2))
def test_written_ads_are_detected_and_read_back(form, written):
    assume(form != "xml" or "\0" not in format_ads(written, "new"))
    read = parse_ads(format_ads(written, form))
    assert list(map(encode_attributes, read)) == list(map(encode_attributes, written))


@seeded
@given(ads)
def test_to_json_is_what_the_json_form_says(ad):
    assert json.loads(format_ads([ad], "json")) == [to_json(ad)]


@seeded
@given(ads)
def test_an_ad_crosses_the_wire(ad):
    arrived = ClassAd.from_plain(msgpack.unpackb(msgpack.packb(ad.to_plain())))
    assert encode_attributes(arrived) == encode_attributes(ad)


def test_reals_keep_every_bit():
    for real in (0.1 + 0.2, 5e-324, 1.7976931348623157e308, -0.0):
        again = Expr(unparse(real)).evaluate()
        assert (again, math.copysign(1, again)) == (real, math.copysign(1, real))


def test_the_long_form_of_an_ad_does_not_depend_on_the_ad_before_it():
    values = [1, 1.0, True, 0.0, -0.0, 0, False, "1", Expr("1"), float("nan"), 10**12]
    chance = random.Random(1)
    ads = [
        ClassAd({name: chance.choice(values) for name in chance.sample(["a", "B", "c"], k)})
        for k in chance.choices([1, 2, 3, 3, 3], k=500)
    ]
    assert format_ads(ads, "long") == "".join(format_ads([ad], "long") for ad in ads)
