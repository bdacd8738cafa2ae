"""Expressions that parse, but name something that is not there."""

import pytest

from kuntur_pool.configs import find_mistakes

REQUIREMENT = "SUBMIT_REQUIREMENT_NAMES = A\nSUBMIT_REQUIREMENT_A = "
TRANSFORM = "JOB_TRANSFORM_NAMES = T\nJOB_TRANSFORM_T "
MAP = "CLASSAD_USER_MAPDATA_Teams = * ann physics\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("START = TARGET.RequestMemroy < 9", 1, "'RequestMemroy'"),
        ("START = Onwer == 1\nSTART = $(START) && Cpus > 1", 1, "did you mean 'Owner'"),
        ("BIG = (MemoryUsgae > Memory)\nuse POLICY : PREEMPT_IF(BIG)", 1, "'MemoryUsage'"),
        (REQUIREMENT + "RequestCups < 9", 2, "did you mean 'RequestCpus'"),
        (REQUIREMENT + 'userMap("Teams", Owner) == "a"', 2, "set CLASSAD_USER_MAPFILE_Teams"),
        (MAP + TRANSFORM + '= EVALSET A userMap("Taems", Owner)', 3, "did you mean 'Teams'"),
        (TRANSFORM + "@=end\nSET A 1\nEVALSET B toLowr(Owner)\n@end", 4, "no function tolowr()"),
        (TRANSFORM + "@=end\nN = 1\nSET B flor($(N))\n@end", 4, "did you mean 'floor'"),
        (TRANSFORM + "@=end\nREQUIREMENTS isUndefind(A)\n@end", 3, "no function isundefind()"),
        (TRANSFORM + "= [ eval_set_A = toLowr(Owner) ]", 2, "no function tolowr()"),
        ("JOB_DEFAULT_REQUESTMEMORY = lots", 1, "'lots', which is no amount"),
        ('JOB_DEFAULT_REQUESTCPUS = "2"', 1, "without quotes"),
        ("MaxJobRetirementTime = forever", 1, "no amount"),
    ],
)
def test_it_is_named_once_at_its_line(load, text, line, words):
    [problem] = find_mistakes(load(text))
    assert (problem.severity, problem.place.line) == ("warning", line)
    assert words in f"{problem.message} {problem.hint}"


@pytest.mark.parametrize(
    "text",
    [
        "START = TARGET.Project == 1 && JobState == 2 && RequestGPUs > 0",
        "MACHINE_RESOURCE_TPUs = 2\nSTART = RequestTPUs <= TPUs",
        TRANSFORM + "= SET Owners 1\nSTART = Owners == 1",
        MAP + TRANSFORM + '= EVALSET A userMap("teams", Owner)',
        f'SCHEDD.{MAP}{REQUIREMENT}userMap("Teams", Owner) == "a"',
        "JOB_DEFAULT_REQUESTDISK = DiskUsage\nJOB_DEFAULT_REQUESTGPUS = undefined",
        "JOB_DEFAULT_REQUESTMEMORY = MY.Guess",
    ],
)
def test_a_site_s_own_names_pass_in_silence(load, text):
    assert find_mistakes(load(text)) == []
