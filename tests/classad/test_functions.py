"""What the oracle cannot judge: the clock, map files, plugins, and where we differ from it."""

import pytest

from kuntur_classad import (
    ERROR,
    UNDEFINED,
    AbsTime,
    ClassAd,
    Expr,
    InputError,
    register_function,
)
from kuntur_classad.regex import RegexError, compile_regex
from kuntur_classad.usermap import install_maps, parse_map

GROUPS = r"""
# who may charge what
* ann physics,Chem
* "bob smith" "biology, maths"
* /^(\w+)@LAB$/i lab_\1
* ann later
ssl ann certified
"""


@pytest.fixture
def _groups():
    install_maps({"Groups": parse_map(GROUPS)})
    yield
    install_maps({})


@pytest.mark.usefixtures("_groups")
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ('"groups", "ann"', "physics,Chem"),
        ('"groups", "ann", "chem"', "Chem"),
        ('"groups", "ann", "art"', "physics"),
        ('"groups", "ann", undefined, "none"', "physics"),
        ('"groups", "bob smith", "maths"', "maths"),
        ('"groups", "eve@lab"', "lab_eve"),
        ('"groups.ssl", "ann"', "certified"),
        ('"groups", "ANN"', UNDEFINED),
        ('"groups", "eve", "chem", "none"', "none"),
    ],
)
def test_user_map_reads_installed_maps(arguments, expected):
    assert Expr(f"userMap({arguments})").evaluate() == expected


@pytest.mark.parametrize("line", ["* ann", "* /(/ x", '* "ann x', "* /a x"])
def test_a_bad_map_line_is_refused(line):
    with pytest.raises(InputError, match=r"groups\.map:2: error"):
        parse_map(f"* a b\n{line}\n", source="groups.map")


def test_a_plugin_adds_a_function_even_to_compiled_expressions():
    expr = Expr("sitePair(1 + 1, [a = x])[1]")
    assert expr.evaluate() is ERROR
    register_function("sitePair", lambda n, ad: [n, ad.evaluate("a")], volatile=True)
    assert expr.evaluate(ClassAd({"x": "seen"})) == "seen"
    assert Expr("SITEPAIR()").references().volatile


def test_a_failing_plugin_gives_error_and_is_logged(caplog):
    register_function("siteBroken", lambda: 1 / 0)
    assert Expr("isError(siteBroken())").evaluate() is True
    assert "ZeroDivisionError" in caplog.text


def test_a_plugin_cannot_replace_a_built_in():
    with pytest.raises(ValueError, match="already"):
        register_function("USERHOME", str)


def test_the_clock_functions_agree_on_now():
    text = "{time(), int(currentTime()), int(absTime()), int(dayTime() - timeZoneOffset()) % 86400}"
    *instants, of_day = Expr(text).evaluate(now=1_700_000_000.9)
    assert instants == [1_700_000_000] * 3
    assert of_day % 86_400 == 80_000


def test_random_covers_its_range():
    assert {Expr("random(3)").evaluate() for _ in range(200)} == {0, 1, 2}
    assert 0 <= Expr("random()").evaluate() < 1
    assert Expr("random(0)").evaluate() is ERROR


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("pow(-2, 3)", -8),
        ("pow(3, 39)", 3**39),
        ('stringListMax("-3, -2")', -2),
        ("absTime(4102444800, 0)", AbsTime(4_102_444_800, 0)),
        ('absTime(strcat("1970-01-02", "Z"))', AbsTime(86_400, 0)),
        ('absTime("junk")', ERROR),
        ("[l = {1, l[0]}].l[1]", UNDEFINED),
    ],
)
def test_differences_that_the_manual_lists(text, expected):
    assert Expr(text).evaluate() == expected


def test_a_regex_gives_groups_to_other_languages():
    match = compile_regex(r"^Request(x)?(\w+)", "i").search("requestCpus")
    assert match.expand(r"Orig\2\1\5") == "OrigCpus"
    with pytest.raises(RegexError, match="missing closing parenthesis"):
        compile_regex("(")
