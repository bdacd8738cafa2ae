"""The columnar matchmaker picks what the plain evaluator would."""

import random

import numpy as np
import pytest

from kuntur_classad import ClassAd, Expr, is_true, matches
from kuntur_classad.columns.evaluation import Evaluation, as_rank
from kuntur_classad.columns.table import Table
from kuntur_negotiator.matchmaker import Criterion, Matchmaker, ShapeKey, SlotKey, fit
from kuntur_proto.jobs import Resources

NAMES = ["A", "B", "C", "D", "E", "F"]
NUMBERS = [0, 1, 2, 3, -1, -7, 1000, 0.5, 2.0, -0.0, True, False]
ODD = [2**53 + 1, 2**62, 1e308, "x", "X", "7", Expr("undefined"), Expr("error"), Expr("{1, 2}")]
OPERATORS = [
    "+",
    "-",
    "*",
    "/",
    "<",
    "<=",
    ">",
    ">=",
    "==",
    "!=",
    "&&",
    "||",
    "&&",
    "||",
    "=?=",
    "=!=",
    "%",
]
FORMS = [
    "!{}",
    "-{}",
    "({} ? {} : {})",
    "({} ?: {})",
    "ifThenElse({}, {}, {})",
    "isUndefined({})",
    "({} =?= undefined)",
    '({} == "x")',
    '(A != "X" && TARGET.B == "7" && {})',
    "size(string({}))",
    "(time() % 7 > {})",
    "(CurrentTime - {})",
    '(eval(strcat({}, "A")) ?: 1)',
    "[ A = {}; B = {} ].B",
]


def expression(chance, depth):
    roll = chance.random()
    if depth == 0 or roll < 0.15:
        if chance.random() < 0.7:
            return chance.choice(["", "", "MY.", "TARGET."]) + chance.choice(NAMES)
        return chance.choice(["0", "1", "2", "2.5", "true", "undefined", "error", '"x"', '""'])
    if roll < 0.8:
        parts = [expression(chance, depth - 1) for _ in range(chance.choice([2, 2, 3]))]
        return f"({f' {chance.choice(OPERATORS)} '.join(parts)})"
    form = chance.choice(FORMS)
    return form.format(*(f"({expression(chance, depth - 1)})" for _ in range(form.count("{}"))))


def loose(chance):
    """Without brackets, and with what only looks like a literal, or is a bad one."""
    joints = [" && ", " || ", " ? 1 : ", ' /* 5 " */ + ', " // 7\n - ", ' == "&&\\"(" && ', " -"]
    ends = [
        "A",
        "'A'",
        "'1'",
        "A1",
        ".5",
        "1e-1",
        "2.",
        "07",
        '"X" ""',
        '"x',
        "B.5",
        "B is.5",
        "7",
        "-2",
    ]
    ends += [
        "int('')",
        f"-{2**63}",
        'size("a" "b")',
        'TARGET["A"]',
        'string({1.50, "2"})',
        '(B == "" "x")',
    ]
    start = "".join(expression(chance, 1) + chance.choice(joints) for _ in range(2))
    return start + chance.choice(ends)


def palettes(chance):
    """For each attribute, the values that it has across a pool. None: it is absent."""
    return {
        name: chance.sample(NUMBERS, chance.randint(1, 5))
        + chance.choice([[], [], [None], chance.sample(ODD, 2)])
        + [Expr(expression(chance, 2)) for _ in range(chance.choice([0, 0, 0, 1, 2, 12]))]
        for name in NAMES
    }


def ad_from(chance, palette):
    picked = {name: chance.choice(values) for name, values in palette.items()}
    return ClassAd({name: value for name, value in picked.items() if value is not None})


@pytest.mark.parametrize("seed", range(10))
def test_every_expression_has_the_plain_value_for_every_slot(seed):
    chance = random.Random(seed)
    for _ in range(25):
        table, palette = Table(), palettes(chance)
        texts = [Expr(expression(chance, chance.randint(1, 4))) for _ in range(8)]
        texts += [Expr(loose(chance)) for _ in range(4)]
        for now in range(3):
            for _ in range(12):
                table.put(chance.randrange(20), ad_from(chance, palette))
            table.remove(chance.choice(table.keys))
            job = ad_from(chance, palettes(chance) | {chance.choice(NAMES): [None]})
            evaluation = Evaluation(table, job, now)
            for text in texts:
                in_slot = chance.random() < 0.5
                pairs = [(slot, job) if in_slot else (job, slot) for slot in table.ads]
                plain = [text.evaluate(my, target, now=now) for my, target in pairs]
                holds = evaluation.holds(text, None, in_slot=in_slot).tolist()
                assert holds == list(map(is_true, plain)), text
                ranks = np.broadcast_to(evaluation.ranks(text, None, in_slot=in_slot), len(plain))
                assert ranks.tolist() == list(map(as_rank, plain)), text


def plain_best(job, slots, criteria, barred, now):
    """`slots` are in the order of their arrival, and `max` keeps the first of equals."""

    def ranks(key):
        pair = slots[key], job
        return [as_rank(e.evaluate(*pair[:: 1 if mine else -1], now=now)) for e, mine in criteria]

    fitting = [
        key
        for key, slot in slots.items()
        if key not in barred
        and matches(job, slot, now=now)
        and isinstance(fit(job, slot, now), Resources)
    ]
    return max(fitting, key=ranks, default=None)


@pytest.mark.parametrize("seed", range(10))
def test_the_best_slot_is_the_plain_evaluators_as_slots_come_change_and_go(seed):
    chance, placed = random.Random(seed), 0

    def lenient():
        return Expr(f"({expression(chance, 2)}) =!= false && TARGET.A =!= 3")

    for _ in range(5):
        palette = palettes(chance) | {"Requirements": [lenient(), lenient(), True]}
        palette |= {"PartitionableSlot": [True, False], "Cpus": [0, 1, 2, 8]}
        palette |= {"Memory": [100], "Disk": [100]}
        criteria = (
            Criterion(Expr(expression(chance, 1)), True),
            Criterion(Expr("MY.Rank"), False),
            Criterion(Expr(expression(chance, 2)), True),
        )
        wants = {"RequestCpus": [1, 2], "RequestMemory": [1], "RequestDisk": [1]}
        jobs = [
            ad_from(
                chance, palettes(chance) | wants | {"Requirements": [lenient()], "Rank": [rank]}
            )
            for rank in (Expr(expression(chance, 2)), Expr("TARGET.Cpus"), None)
        ]
        matchmaker, slots, barred = Matchmaker(criteria), {}, {SlotKey("node", "3")}
        for _ in range(40):
            for _ in range(chance.choice([0, 1, 1, 30])):
                key = SlotKey("node", str(chance.randrange(60)))
                slots[key] = ad_from(chance, palette)
                matchmaker.set_slot(key, slots[key])
            number = chance.randrange(len(jobs))
            found = matchmaker.best(ShapeKey("queue", number), jobs[number], 5, barred)
            assert (found and found.slot) == plain_best(jobs[number], slots, criteria, barred, 5)
            if found:
                placed += 1
                del slots[found.slot]
                matchmaker.set_slot(found.slot, None)
    assert placed > 20


def test_a_changed_slot_is_the_only_one_evaluated_again(monkeypatch):
    matchmaker, shape = Matchmaker(), ShapeKey("queue", 1)
    job = ClassAd({"Requirements": Expr("TARGET.Cpus > 5")})
    for number in range(500):
        matchmaker.set_slot(
            SlotKey("node", str(number)), ClassAd({"Requirements": True, "Cpus": 1})
        )
    assert matchmaker.best(shape, job, 0) is None
    monkeypatch.setattr(Evaluation, "holds", None)
    matchmaker.set_slot(SlotKey("node", "7"), ClassAd({"Requirements": True, "Cpus": 6}))
    assert matchmaker.best(shape, job, 0).slot.name == "7"
