"""What `kuntur advertise` says about an ad."""

import pytest

from kuntur_classad import InputError, format_ads, parse_ads
from kuntur_cli.site_ads import read_site_ads

GOOD = """\
MyType = "Machine"
Name = "far"
GridResource = "batch slurm"
Requirements = CurMatches < 2 && RequestCpus < 8
WantAdRevaluate = true
UpdateSequenceNumber = 1
GlueCEStateTotalCPUs = 80
GlueCEStateFreeCPUs = GlueCEStateTotalCPUs - 26
GlueCEStateRunningJobs = 26
GlueCEStateWaitingJobs = 0
"""


def said(text):
    return [str(found) for each in read_site_ads(text, "s.ad") for found in each.findings]


@pytest.mark.parametrize("form", ["long", "new", "json"])
def test_sound_ads_draw_no_comment(form):
    assert said(format_ads(parse_ads(f"{GOOD}\n{GOOD.lower()}"), form)) == []


@pytest.mark.parametrize(
    ("old", "new", "start", "words"),
    [
        ("= 80", '= "80"', "s.ad:7: warning: ", "take the quotes away"),
        ("= 26", "= -1", "s.ad:9: warning: ", "shows no running jobs"),
        ('"far"', "far", "s.ad:2: error: Name is undefined (far)", "double quotes"),
        ('"far"', '""', "s.ad:2: error: ", "1 to 255 characters"),
        ('"Machine"', '"Scheduler"', "s.ad:1: error: ", "only a site"),
        ("Requirements", "Requirments", "s.ad:4: warning: ", "did you mean 'Requirements'?"),
        ("WantAdRevaluate", "WantAdReevaluate", "s.ad:5: warning: ", "one match every 60 s"),
        ("= true", '= "true"', "s.ad:5: warning: ", "not true or false"),
        ("CurMatches < 2 && RequestCpus < 8", '"TRUE"', "s.ad:4: warning: ", "no job matches"),
        ("batch slurm", "gt2 host", "s.ad:3: warning: ", "grid type 'gt2'"),
        ("Number = 1", "Number = 1.5", "s.ad:6: warning: ", "even an older one"),
        ("UpdateSequenceNumber = 1\n", "", "s.ad: note: ", "even an older one"),
        pytest.param("= 0", f'= 0\nX = "{"x" * 300_000}"', "s.ad:11: error: ", "is X", id="large"),
    ],
)
def test_each_fault_is_named_with_its_line_and_consequence(old, new, start, words):
    first = said(GOOD.replace(old, new))[0]
    assert first.startswith(start)
    assert words in first


def test_fault_is_placed_in_its_own_ad():
    (only,) = said(f"{GOOD}\n{GOOD.replace('= 0', '= 0.5')}")
    assert only.startswith("s.ad:21: warning: GlueCEStateWaitingJobs is 0.5")


def test_blank_line_inside_an_ad_is_suspected():
    assert "a blank line ends an ad" in said(GOOD.replace("Want", "\nWant"))[-1]


def test_file_without_an_ad_is_refused():
    with pytest.raises(InputError, match="there is no ad in it"):
        said("# nothing\n")
