"""Ads as mappings, on the wire and in tables."""

import copy
import enum
import math
import random
import tracemalloc

import msgpack
import pytest

from kuntur_classad import UNDEFINED, AdTable, ClassAd, Expr, parse_ads
from kuntur_classad.ad import PackedAd
from kuntur_classad.limits import Budget


def test_names_ignore_case_and_keep_their_first_spelling():
    ad = ClassAd({"Owner": "ann"})
    ad["OWNER"] = "bob"
    assert dict(ad) == {"Owner": "bob"}
    assert dict(ad.project(["owner", "missing"])) == {"Owner": "bob"}


def test_a_child_reads_through_and_writes_alone():
    cluster = ClassAd({"Cpus": 1, "Total": Expr("Cpus * 2"), "HoldReason": "asked"})
    job = ClassAd({"cpus": 4}, cluster)
    del job["HoldReason"]
    cluster["Late"] = True
    assert dict(job) == {"Cpus": 4, "Total": Expr("Cpus * 2"), "Late": True}
    assert (job.evaluate("Total"), job.evaluate("HoldReason")) == (8, UNDEFINED)
    assert (cluster["Cpus"], cluster["HoldReason"]) == (1, "asked")


@pytest.mark.parametrize("inherited", [{}, {"n1": -1, "n2": -2}])
def test_any_edits_agree_with_a_dict_and_leave_copies_alone(inherited):
    rng = random.Random(0)
    ad, model = ClassAd(parent=ClassAd(inherited) or None), dict(inherited)
    copies = []
    for step in range(5000):
        name = f"n{rng.randrange(700)}"
        if rng.random() < 0.5:
            ad[rng.choice([name, name.upper()])] = model[name] = step
        else:
            assert ad.pop(name, None) == model.pop(name, None)
        if step % 500 == 0:
            copies.append((ad.copy(), dict(model)))
    for actual, expected in [*copies, (ad, model), (copy.deepcopy(ad), model)]:
        assert {name.lower(): value for name, value in actual.items()} == expected


def test_equality_tells_types_apart():
    assert ClassAd({"a": 1}) == ClassAd({"A": 1})
    assert ClassAd({"a": 1}) != ClassAd({"a": True})
    assert ClassAd({"a": 1}) != ClassAd({"a": 1.0})


def test_enums_are_stored_as_their_values_and_other_types_are_refused():
    ad = ClassAd({"JobStatus": enum.IntEnum("Status", "IDLE").IDLE})
    assert Expr("JobStatus =?= 1").evaluate(ad) is True
    with pytest.raises(TypeError, match="to_stored"):
        ad["List"] = [1]


def test_typed_reads_convert_or_give_the_default():
    [ad] = parse_ads('[r = 2.9; s = "7"; t = TARGET.x; inf = real("INF"); age = time() - 90]')
    assert (ad.integer("r"), ad.real("r"), ad.boolean("r"), ad.string("r")) == (2, 2.9, True, "")
    assert (ad.integer("s", -1), ad.integer("inf", -1), ad.boolean("t", True)) == (-1, -1, True)
    assert ad.integer("t", target=ClassAd({"x": True})) == 1
    assert ad.integer("age", now=100.5) == 10


def test_a_nested_ad_still_sees_its_surroundings():
    [ad] = parse_ads("[top = 5; n = [x = top + TARGET.y]]")
    nested = ad.evaluate("n", ClassAd({"y": 1}))
    assert nested.evaluate("x") == 6
    nested["x"] = 0
    assert Expr("n.x").evaluate(ad, ClassAd({"y": 2})) == 7


def test_changing_a_result_leaves_the_expression_alone():
    Expr("{1, 2}").evaluate().clear()
    assert Expr("{1, 2}").evaluate() == [1, 2]


@pytest.mark.parametrize(
    "plain",
    [
        [],
        {1: 1},
        {b"a": 1},
        {"": 1},
        {"a": 1, "A": 2},
        {"a": None},
        {"a": b"x"},
        {"a": 2**63},
        {"a": []},
        {"a": [1]},
        {"a": ["x", "y"]},
        {"a": {}},
    ],
)
def test_from_plain_refuses_other_shapes(plain):
    with pytest.raises(ValueError, match=r"must be|twice"):
        ClassAd.from_plain(plain)


def test_ads_from_the_wire_share_names_and_strings():
    attributes = {f"Attribute{i}": [i * 1000, f"text {i}", ["a + b"]][i % 3] for i in range(180)}
    packed = [msgpack.packb({**attributes, "Name": f"slot{i}"}) for i in range(300)]
    tracemalloc.start()
    try:
        ads = [ClassAd.from_plain(msgpack.unpackb(data)) for data in packed]
        used, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert used / len(ads) < 5000


def test_an_ad_that_is_much_like_an_earlier_one_arrives_as_it_was_sent():
    chance = random.Random(1)
    alike = [[1, 1.0, True], [0.0, -0.0], [7, 2**40], ["a", "A", "a" * 999], [Expr("a"), "a"]]
    alike += [[Expr("a"), Expr("b"), Expr("a" * 999)], [math.nan, 0.5]]
    common = {f"Common{number}": number for number in range(40)}
    for _ in range(300):
        ad = ClassAd(common | {f"A{at}": chance.choice(values) for at, values in enumerate(alike)})
        plain = msgpack.unpackb(msgpack.packb(ad.to_plain()))
        arrived = ClassAd.from_plain(plain)
        assert repr(arrived) == repr(ad)
        arrived["Common0"] = "changed"
        for bad in ({"A2": 2**63}, {"A5": [1]}, {"A5": ["a", "a"]}):
            with pytest.raises(ValueError, match=f"'{next(iter(bad))}' must be"):
                ClassAd.from_plain(plain | bad)


def test_a_table_crosses_the_wire_and_gives_children():
    table = AdTable(ClassAd({"Cmd": "x"}), ("Args", "Rank"), [("1", Expr("Mips")), ("2", None)])
    arrived = AdTable.from_plain(msgpack.unpackb(msgpack.packb(table.to_plain())))
    assert arrived == table
    arrived.ad(1)["Args"] = "changed"
    assert [dict(ad) for ad in arrived] == [
        {"Cmd": "x", "Args": "1", "Rank": Expr("Mips")},
        {"Cmd": "x", "Args": "2"},
    ]


@pytest.mark.parametrize(
    "change",
    [
        {"shared": None},
        {"columns": "a"},
        {"columns": [["a"]]},
        {"columns": ["cmd"]},
        {"columns": ["a", "A"], "rows": []},
        {"rows": [[1, 2]]},
        {"rows": ["x"]},
        {"rows": [[{}]]},
    ],
)
def test_a_malformed_table_is_refused(change):
    with pytest.raises(ValueError, match=r"must be|twice"):
        AdTable.from_plain({"shared": {"Cmd": "x"}, "columns": ["a"], "rows": [[1]], **change})


def test_a_formula_has_the_value_of_the_numbers_that_it_is_given_now():
    text = "isInteger(Size) * 1000 + isBoolean(Size) * 100 + max({2, MY.Size * 1, Extra ?: 0})"
    formula, chance = Expr(text), random.Random(1)
    choices = [1, 1.0, True, 7, 7, 7, "7", None, Expr("TARGET.Other"), Expr("Formula")]
    for _ in range(1000):
        picked = {name: chance.choice(choices) for name in ("Size", "Extra")}
        job = ClassAd({name: value for name, value in picked.items() if value is not None})
        slot = ClassAd({"Extra": chance.randrange(20), "Other": chance.randrange(20)})
        found = []
        # Whatever names the other ad is worked out each time.
        for expression in (formula, formula, Expr(f"{text} ?: TARGET.Nothing")):
            job["Formula"] = expression
            with Budget(10_000) as budget:
                found.append((repr(job.evaluate("Formula", slot)), budget.left))
        assert found[0] == found[1]
        assert found[0][0] == found[2][0]


def test_a_formula_that_reads_the_clock_or_a_nested_ad_is_worked_out_each_time():
    ad = ClassAd({"Size": 1, "Age": Expr("max({0, (time() - Size) * 1, 0, 0})")})
    assert [ad.evaluate("Age", now=now) for now in (10, 20)] == [9, 19]
    formula = "max({0, (Size + 1) * 2, 0, 0})"
    assert Expr(formula).evaluate(ad) == 4
    assert Expr(f'[Size = 5; It = eval("{formula}")].It').evaluate(ad) == 12


def test_a_packed_ad_arrives_as_it_would_in_a_map():
    chance = random.Random(1)
    names = ["two\nlines", "naïve", *(f"Name{n}" for n in range(40))]
    values = [1, 1.0, True, -0.0, 2**40, "", "é", "\udcff", Expr("A + 1"), Expr('"\udcff"')]
    packed = 0
    for _ in range(300):
        kept = names[chance.choice([0, 1, 2, 39, 42]) :]
        ad = ClassAd({name: chance.choice(values) for name in kept})
        if chance.random() < 0.2:
            ad.pop("Name39", None)
        if chance.random() < 0.2:
            ad = ClassAd({"Own": 1}, parent=ad)
        forms = PackedAd(ad).pack(), ad.to_plain()
        first, second = (ClassAd.from_plain(msgpack.unpackb(msgpack.packb(it))) for it in forms)
        assert repr(first) == repr(second)
        packed += isinstance(forms[0], list)
    assert 100 < packed < 300


@pytest.mark.parametrize(
    ("plain", "complaint"),
    [
        (["A\nB", [1]], "2 names and 1 values"),
        (["A\na", [1, 2]], "same name twice"),
        (["A\n", [1, 2]], "not empty"),
        (["A", [None]], "'A' must be"),
        ([["A"], [1]], "must be a map or"),
    ],
)
def test_a_packed_ad_is_checked(plain, complaint):
    with pytest.raises(ValueError, match=complaint):
        ClassAd.from_plain(plain)
