"""Every scored case, through the adapter."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from .answer import KINDS
from .compare import EXPECTED_FIELDS, disagreements

HERE = Path(__file__).parent


def ask(kind, cases):
    questions = [
        {k: v for k, v in case.items() if k not in EXPECTED_FIELDS[kind]} for case in cases
    ]
    adapter = subprocess.run(
        [sys.executable, "-m", "tests.conformance.answer", kind],
        input="".join(json.dumps(question) + "\n" for question in questions),
        cwd=HERE.parent.parent,
        capture_output=True,
        text=True,
    )
    assert adapter.returncode == 0, adapter.stderr
    return {answer["id"]: answer for answer in map(json.loads, adapter.stdout.splitlines())}


@pytest.mark.parametrize("kind", KINDS)
def test_answers_agree_with_htcondor(kind):
    if not (HERE / f"{kind}.py").exists():
        pytest.skip(f"Kuntur does not read {kind} yet")
    cases = map(json.loads, (HERE / f"{kind}.jsonl").read_bytes().splitlines())
    scored = [case for case in cases if not case.get("quirk")]
    assert scored
    answers = ask(kind, scored)
    failures = [
        f"{case['id']}: wrong {', '.join(wrong)}\n  case   {case}\n  answer {answer}"
        for case in scored
        if (wrong := disagreements(kind, case, answer := answers.get(case["id"], {})))
    ]
    if failures:
        summary = f"{len(failures)} of {len(scored)} cases fail"
        pytest.fail("\n".join([summary, *failures]), pytrace=False)


def _expr(text):
    return {"type": "expr", "text": text}


ONE = {"type": "integer", "value": 1}


@pytest.mark.parametrize(
    ("expected", "actual", "agree"),
    [
        (ONE, _expr("(1)"), True),
        (ONE, {"type": "boolean", "value": True}, False),
        (ONE, _expr("1.0"), False),
        (ONE, None, False),
        (_expr("(a is 1.50) && B && c"), _expr("((A =?= 1.5) && b) && c"), True),
        (_expr("a - (b - c)"), _expr("a - b - c"), False),
        (_expr("2 * 1024"), _expr("2048"), False),
        (_expr('a == "x"'), _expr('a == "X"'), False),
    ],
)
def test_stored_attributes_are_compared_as_trees(expected, actual, agree):
    wrong = disagreements("transforms", {"output": {"A": expected}}, {"output": {"a": actual}})
    assert (not wrong) == agree
