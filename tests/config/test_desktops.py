"""The desktop templates decide as HTCondor's do."""

import json
import random
import subprocess
import sys

import pytest

from kuntur_classad import ClassAd, Expr
from kuntur_config.checks import check_config

NOW = 100_000
RULES = ["START", "IS_OWNER", "WANT_SUSPEND", "SUSPEND", "CONTINUE", "PREEMPT", "WANT_VACATE"]
RULES += ["KILL", "MaxJobRetirementTime"]
RANKS = ["NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK", "PREEMPTION_RANK"]
SLOTS = {
    "KeyboardIdle": [0, 59, 60, 300, 301, 900, 901, 5000],
    "LoadAvg": [1.0, 1.25, 1.375, 1.5, 3.0],
    "CondorLoadAvg": [1.0],
    "CpuBusyValue": [0, 1],
    "CpuBusyTime": [NOW - 120, NOW - 121],
    "State": ["Owner", "Unclaimed", "Claimed"],
    "Activity": ["Idle", "Busy", "Suspended"],
    "EnteredCurrentActivity": [NOW - s for s in (10, 11, 600, 601)],
    "EnteredCurrentState": [NOW - 3600, NOW - 3601],
    "JobStart": [None, *(NOW - s for s in (90, 91, 600, 601))],
    "ClockMin": [0, 449, 450, 470, 471, 539, 540, 560, 561, 1019, 1020, 1021, 1080, 1081],
    "ClockDay": range(7),
    "Rank": [0, 2],
    "Cpus": [1, 8],
    "Memory": [1024],
    "SlotID": [1, 2],
    "KFlops": [None, 5000],
    "Offline": [None, True],
    "RemoteOwner": [None, "ann"],
    "RemoteUserPrio": [10.0, 500.0],
    "NiceUser": [None, False, True],
    "TotalJobRunTime": [None, 70],
}
JOBS = {"JobUniverse": [5, 10], "ImageSize": [100, 20_000], "SubmitterUserPrio": [9.0]}
PRINT_VALUES = """if True:
    import htcondor2, json, sys
    print(json.dumps({name: str(htcondor2.param["COPY_" + name]) for name in sys.argv[1:]}))"""


def probe(choices, chance):
    chosen = {name: chance.choice(values) for name, values in choices.items()}
    return ClassAd({name: value for name, value in chosen.items() if value is not None})


@pytest.mark.parametrize(
    "template",
    [
        "Desktop",
        "UWCS_Desktop",
        "Desktop_Idle",
        "Desktop_Idle(9.5, 18)",
        "Desktop_Hours",
        "Desktop_Hours(9.5, 18, 2)",
    ],
)
def test_rules_come_to_what_htcondor_s_do(load, tmp_path, template):
    knobs = RULES + ([*RANKS, "PREEMPTION_REQUIREMENTS"] if "UWCS" in template else [])
    line, path = f"use POLICY : {template}\n", tmp_path / "theirs"
    path.write_text(line + "".join(f"COPY_{knob} = ($({knob}))\n" for knob in knobs))
    command = [sys.executable, "-c", PRINT_VALUES, *knobs]
    texts = json.loads(subprocess.check_output(command, env={"CONDOR_CONFIG": str(path)}))
    config, chance = load(line), random.Random(1)
    theirs = {knob: Expr(text) for knob, text in texts.items()}
    ours = {knob: config.expression(knob) for knob in knobs}
    for _ in range(400):
        slot, job = probe(SLOTS, chance), probe(JOBS, chance)
        mine, real = (
            {
                knob: rule.evaluate(ClassAd(rules, slot), job, now=NOW)
                for knob, rule in rules.items()
            }
            for rules in (ours, theirs)
        )
        assert mine == real, (slot, job)
    notes = [(p.severity, p.message[:12]) for p in check_config(config)]
    assert notes == ([] if "Hours" in template else [("note", "KeyboardIdle")])
