import pytest

from kuntur_config.checks import check_config


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("K_HOOK_JOB_CLEANUP = /no/such", "names /no/such, but it does not exist"),
        ("JOB_ROUTER.K_HOOK_JOB_EXIT = /no/such", "it does not exist"),
        ("K_HOOK_TRANSLATE_JOB = /bin/echo a", "a hook takes no arguments"),
        ("K_HOOK_TRANSLATE_JOB = true", "it is not an absolute path"),
        ("K_HOOK_UPDATE_JOB_INFO = /etc/passwd", "it is not executable"),
        ("K_HOOK_JOB_FINALIZE = /etc", "it is not a file"),
        ("K_HOOK_JOB_EXIT = /bin/ls\nK_HOOK_JOB_FINALIZE = /bin/true", "JOB_EXIT never runs"),
        ("JOB_ROUTER_HOOK_KEYWORD = K", "no hook has that keyword"),
        ("JOB_ROUTER_HOOK_KEYWORD = LOCLA\nLOCAL_HOOK_JOB_EXIT = /bin/true", "mean 'LOCAL'"),
        ("K_HOOK_TRANSLTE_JOB = /bin/true", "did you mean 'K_HOOK_TRANSLATE_JOB'"),
    ],
)
def test_a_hook_that_cannot_run_is_warned_of_at_its_line(load, text, words):
    [problem] = check_config(load(text))
    assert (problem.severity, problem.place.line) == ("warning", 1)
    assert words in str(problem)


def test_sound_hooks_pass(load):
    text = "JOB_ROUTER_HOOK_KEYWORD = k\nK_HOOK_JOB_EXIT = /bin/ls\nK_HOOK_JOB_FINALIZE = /bin/ls"
    assert check_config(load(text)) == []
