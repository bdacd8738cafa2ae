"""Matches, their explanations, and what they depend on."""

import pytest

from kuntur_classad import ClassAd, Expr, explain_mismatch, matches, parse_ads, rank

JOB = ClassAd({"Owner": "bob", "RequestMemory": 2048, "Requirements": True})


@pytest.mark.parametrize(
    ("slot", "why"),
    [
        ("[Requirements = 1]", None),
        ("[]", "Requirements is undefined"),
        ('[Requirements = "true"]', 'Requirements is "true"'),
        ("[Requirements = START; Start = false]", "START is false"),
        (
            "[Memory = 1024; Requirements = true && (Memory >= TARGET.RequestMemory && false)]",
            "Memory >= TARGET.RequestMemory is false "
            "(Memory is 1024, TARGET.RequestMemory is 2048)",
        ),
        (
            '[Requirements = (MY.START); Start = true && Ours; Ours = Owner == "ann"]',
            'Ours: Owner == "ann" is false (Owner is "bob")',
        ),
        ("[Requirements = TARGET.HasGPU]", "TARGET.HasGPU is undefined"),
        ("[Requirements = A; A = B; B = A]", "B: A is undefined"),
    ],
)
def test_the_first_false_clause_is_named_with_what_it_saw(slot, why):
    [ad] = parse_ads(slot, "new")
    assert explain_mismatch(ad, JOB) == why
    assert matches(ad, JOB) == matches(JOB, ad) == (why is None)


def test_requirements_that_do_not_parse_are_explained():
    assert "does not parse" in explain_mismatch(ClassAd({"Requirements": Expr("a +")}), JOB)


def test_a_match_sees_the_time_it_is_given():
    slot = ClassAd({"Requirements": Expr("time() > 100 && CurrentTime > 100")})
    assert [matches(slot, JOB, now=now) for now in (100, 101)] == [False, True]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("RequestMemory", 2048.0), ("true", 1.0), ('"5"', 0.0), ("x", 0.0), ('real("NaN")', 0.0)],
)
def test_rank_is_always_a_number(text, expected):
    assert rank(ClassAd({"Rank": Expr(text)}), JOB) == expected


def test_references_are_sorted_by_scope():
    found = Expr('MY.A + target.B + C + [d = 1; e = d + F][G] + eval("TARGET.H") + MY["I"]')
    found = found.references()
    assert (found.my, found.target, found.unscoped) == ({"a", "i"}, {"b", "h"}, {"c", "f", "g"})
    assert not found.volatile
    assert not found.dynamic


@pytest.mark.parametrize(
    ("text", "volatile", "dynamic"),
    [
        ("time()", True, False),
        ("MY.CurrentTime", True, False),
        ("random(3)", True, False),
        ("formatTime()", True, False),
        ("formatTime(0)", False, False),
        ("eval(name)", True, True),
        ("TARGET[name]", False, True),
    ],
)
def test_what_cannot_be_cached_says_so(text, volatile, dynamic):
    found = Expr(text).references()
    assert (found.volatile, found.dynamic) == (volatile, dynamic)


def test_an_ads_references_follow_its_attributes():
    [ad] = parse_ads(
        "[Requirements = Fits && Arch; Fits = TARGET.Mem > MY.Want + Fits; Unused = z]"
    )
    found = ad.references(["Requirements", "Rank"])
    assert found.my == {"requirements", "rank", "fits", "arch", "want"}
    assert found.target == {"mem", "arch"}
    ad["Want"] = Expr("eval(Name)")
    assert {"unused", "z"} <= ad.references(["Requirements"]).my
