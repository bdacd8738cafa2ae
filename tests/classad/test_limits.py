"""No expression stalls or crashes the process that evaluates it."""

import subprocess
import sys
import tracemalloc

import pytest

from kuntur_classad import (
    ERROR,
    ClassAd,
    Expr,
    InputError,
    format_ads,
    parse_ads,
    parse_expr,
    parse_stored,
    unparse,
)
from kuntur_classad.limits import MAX_NESTING
from kuntur_classad.regex import RegexError, compile_regex

NESTINGS = [
    ("(", ")"),
    ("{", "}"),
    ("[a = ", "]"),
    ("[a = ", "].a"),
    ("- ", ""),
    ("ifThenElse(true, ", ", 0)"),
    ("false ? 0 : ", ""),
    ("x ?: ", ""),
    ("{1}[0 * ", "]"),
    ("0 || 1 && 1 | 1 ^ 1 & 1 == 1 < 1 << 1 + 1 * int(", ")"),
]


@pytest.mark.parametrize(("opener", "closer"), NESTINGS)
def test_the_deepest_nesting_parses_evaluates_and_prints(opener, closer):
    depth = MAX_NESTING - 1 if opener.startswith("{1}") else MAX_NESTING
    expr = parse_expr(opener * depth + "1" + closer * depth)
    assert parse_expr(expr.text) == expr
    assert Expr("isError(deep)").evaluate(ClassAd({"deep": expr})) in (True, False)
    assert expr.references().my == frozenset()


@pytest.mark.parametrize("depth", [MAX_NESTING + 1, 100_000])
@pytest.mark.parametrize(("opener", "closer"), [*NESTINGS, ("", "[0]"), ("", " .a")])
def test_deeper_nesting_is_refused(opener, closer, depth):
    text = opener * depth + "1" + closer * depth
    with pytest.raises(InputError, match="nested more than 200"):
        parse_expr(text)
    assert Expr(text).evaluate() is ERROR


@pytest.mark.parametrize("text", ['{"a": ' + "[" * 100_000, "<c>" + '<a n="a"><c>' * 100_000])
def test_deep_files_are_refused(text):
    with pytest.raises(InputError, match="nested more than 200"):
        parse_ads(text)


def test_a_flat_chain_is_not_nesting():
    text = " || ".join(f'Machine == "n{i}"' for i in range(10_000))
    ad = ClassAd({"Wanted": parse_expr(text), "Machine": "N9999"})
    assert ad["Wanted"].text == text
    assert Expr("Wanted").evaluate(ad) is True
    assert Expr(" + ".join(["1"] * 10_000)).evaluate() == 10_000
    assert len(Expr(" && ".join(["a"] * 10_000)).clauses()) == 10_000


def ladder(first, step, rungs):
    ad = ClassAd({"a0": parse_stored(first)})
    for i in range(1, rungs + 1):
        ad[f"a{i}"] = parse_expr(step.replace("@", f"a{i - 1}"))
    return ad.evaluate(f"a{rungs}")


@pytest.mark.parametrize(
    ("first", "step"),
    [
        ("1", "@ + @"),
        ("1", "isError(@) || isError(@)"),
        ("1", "{@, @}"),
        ('"x"', "strcat(@, @)"),
        ('"xx"', 'replaceAll("x", @, "xxxxxxxx")'),
        ('"xx"', 'regexps(".*", @, "' + "\\\\0" * 100 + '")'),
        ('"x"', 'join(@, "a", "b", "c", "d", "e", "f", "g", "h")'),
        ('"\\""', "string(split(@))"),
    ],
)
def test_exponential_work_is_an_error(first, step):
    assert ladder(first, step, 3) is not ERROR
    assert ladder(first, step, 60) is ERROR


def test_long_chains_of_references_work_up_to_a_limit():
    assert ladder("0", "@ + 1", 400) == 400
    assert ladder("0", "@ + 1", 5000) is ERROR
    assert ladder("0", "- " * 150 + "@", 400) is ERROR


def test_endless_eval_is_an_error():
    assert Expr("eval(s)").evaluate(ClassAd({"s": "eval(s)"})) is ERROR


def test_a_list_cannot_multiply_a_large_string():
    ad = ClassAd({"s": "x" * 10_000_000})
    assert Expr("size(s)").evaluate(ad) == 10_000_000
    assert Expr("{" + ", ".join("s" * 1000) + "}").evaluate(ad) is ERROR


def test_runaway_regular_expressions_are_errors():
    assert Expr('regexp("(a+)+$", s)').evaluate(ClassAd({"s": "a" * 50 + "b"})) is ERROR
    with pytest.raises(RegexError, match="too much work"):
        compile_regex("(*LIMIT_MATCH=4000000000)(a+)+$").search("a" * 50 + "b")
    with pytest.raises(RegexError, match="too much work"):
        compile_regex("[ab]*+[cd]").search("a" * 5_000_000)
    assert compile_regex("b+$").search("a" * 5_000_000 + "b").start == 5_000_000


def test_a_ten_megabyte_string_survives_byte_for_byte():
    data = (bytes(range(256)) + "é plain text ".encode() * 700) * 1000
    assert len(data) > 10_000_000
    text = data.decode("utf-8", "surrogateescape")
    assert parse_stored(unparse(text)).encode("utf-8", "surrogateescape") == data
    for form in ("long", "new", "json"):
        [ad] = parse_ads(format_ads([ClassAd({"S": 'a\\b "c" ' * 125_000})], form))
        assert ad["S"] == 'a\\b "c" ' * 125_000
    with pytest.raises(InputError, match="never closed"):
        parse_expr('"' + "ab\\n" * 2_500_000)


def test_expressions_and_names_are_shared_while_in_use_and_do_not_pile_up():
    names = {f"Attribute{number}": 1 for number in range(80)}
    kept = ClassAd(names | {"Kept": Expr("a + 1")})
    tracemalloc.start()
    try:
        for i in range(1500):
            requirements = Expr(f"Memory > {i} && Cpus > 1 && Disk > 2 && Arch == 3")
            ClassAd(names | {f"Own{i}": requirements}).evaluate(f"Own{i}")
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 5 << 20
    again = ClassAd(names | {"Kept": Expr("a + 1")})
    assert again["Kept"] is kept["Kept"]
    assert again._layout is kept._layout


def test_carrying_ads_loads_no_parser():
    program = (
        "import sys, kuntur_classad as k; k.ClassAd.from_plain({'a': ['b + 1']}).to_plain();"
        "print([m for m in sys.modules if m.endswith(('pcre2', '.parser', '.functions'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
