import subprocess
import sys

import pytest

from kuntur_classad import ClassAd, InputError
from kuntur_config.checks import check_config
from kuntur_config.templates import template_names

SLOT = ClassAd({"Memory": 100, "Disk": 100, "Cpus": 1})
TOO_BIG = "TOO_BIG = (DiskUsage > RequestDisk)\n"


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ("job outgrew its disk request", "job outgrew its disk request"),
        ('"job outgrew its disk request"', "job outgrew its disk request"),
        ('"too big, sorry"', "too big, sorry"),
        ('it is "big", it\'s true', 'it is "big", it\'s true'),
        ('"smile :)"', "smile :)"),
        ("$(WHY)", "big"),
        ("$(QUOTED)", "big"),
    ],
)
def test_a_hold_reason_may_be_quoted_or_not(load, written, reason):
    macros = 'WHY = big\nQUOTED = "big"\n'
    config = load(f"{TOO_BIG}{macros}use POLICY : WANT_HOLD_IF (TOO_BIG , 105, {written})")
    job = ClassAd({"JobUniverse": 5, "DiskUsage": 2, "RequestDisk": 1})
    names = ("PREEMPT", "WANT_SUSPEND", "WANT_HOLD", "WANT_HOLD_SUBCODE", "WANT_HOLD_REASON")
    values = [config.expression(name).evaluate(SLOT, job) for name in names]
    assert values == [True, False, True, 105, reason]
    assert config.origin("WANT_HOLD").line == 4


@pytest.mark.parametrize("name", template_names())
def test_every_template_gives_a_valid_configuration_or_names_what_is_absent(load, name):
    arguments = "(1, 2, 3, 4, 5)" if "Slot" in name or "RUNTIME" in name else "(A, B, 3, 4, 5)"
    if "HOURS" in name or "IDLE" in name:
        arguments = "(8, 17, 1, 5)"
    if name.endswith("AccountingGroup"):
        arguments = "(groups.map)"
    text = f"A = true\nuse {name}{arguments}"
    assert [str(p) for p in check_config(load(text)) if p.severity == "error"] == []


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("use ROLE : Execut", "did you mean 'Execute'"),
        ("use POLCY : PREEMPT_IF(A)", "did you mean 'POLICY'"),
        ("use POLICY : WANT_HOLD_IF(A, 1)", "a subcode and a reason"),
        ("use FEATURE : StaticSlots(1", "lack a"),
    ],
)
def test_a_wrong_use_is_refused_at_its_line(load, line, words):
    with pytest.raises(InputError, match=rf"(?s)site.conf:2: .*{words}"):
        load(f"\n{line}")


def test_another_package_adds_templates(tmp_path):
    (tmp_path / "site_roles.py").write_text('ROLES = {"Big": "NUM_CPUS = $(1:64)\\nN = $(0#)"}')
    info = tmp_path / "site_roles-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: site-roles\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[kuntur.config_templates]\nROLE = site_roles:ROLES\n")
    (tmp_path / "a.conf").write_text("use role : execute, big(, x)")
    program = """if True:
        import kuntur_config, pathlib
        config = kuntur_config.load_files([pathlib.Path("a.conf")])
        print(*map(config.text, ["NUM_CPUS", "N", "DAEMON_LIST"]))"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert output == "64 2 MASTER STARTD\n"
