"""Hooks that misbehave, the account that they run as, and whose turn it is."""

import asyncio
import os
from pathlib import Path

import pytest

from kuntur_job_router import accounts
from kuntur_job_router.hooks import HookError
from kuntur_job_router.hooks.turns import Turns
from kuntur_proto.users import owner_of
from tests.hooks.conftest import ROUTE, job
from tests.waiting import eventually

ECHO = "sed 1,/^------$/d"
CHILD = "sleep 300 & echo $! > child"


def assert_child_ends(bench):
    stat = Path(f"/proc/{int((bench.folder / 'child').read_text())}/stat")

    def gone():
        try:
            return ") Z " in stat.read_text()
        except OSError:
            return True

    eventually(gone)


async def until(condition):
    await asyncio.to_thread(eventually, condition)


def test_a_hook_that_hangs_is_killed_with_its_children(bench):
    with pytest.raises(HookError, match=r"killed after 1 s \(JOB_ROUTER_HOOK_TIMEOUT\).*: stuck"):
        bench.translate(
            f"trap '' TERM; {CHILD}; echo stuck >&2; exec >&- 2>&-; wait",
            knobs="JOB_ROUTER_HOOK_TIMEOUT = 1",
        )
    assert_child_ends(bench)


@pytest.mark.parametrize("body", ["yes", "yes >&2", "cat /dev/zero >&2"])
def test_a_flood_is_cut_off(bench, body):
    with pytest.raises(HookError, match=r"more than 102,400 bytes \(JOB_ROUTER_HOOK_MAX_OUTPUT\)"):
        bench.translate(body, knobs="JOB_ROUTER_HOOK_MAX_OUTPUT = 100 KB")


def test_a_child_that_keeps_the_pipes_is_not_waited_for(bench):
    assert bench.translate(f"{ECHO}; {CHILD}") == job()
    assert_child_ends(bench)


def test_a_hook_need_not_read_its_input(bench):
    hooks = bench.hooks(UPDATE_JOB_INFO="echo 'Seen = true'")
    assert bench.run(hooks.update(job(), job(Big="x" * 1_000_000))) == {"Seen": True}


@pytest.mark.parametrize(("signal", "words"), [("KILL", "has died"), ("STOP", "stopped answering")])
def test_a_lost_deputy_leaves_no_hook_behind_and_is_replaced(bench, monkeypatch, signal, words):
    bench.translate(ECHO)
    with monkeypatch.context() as patch:
        patch.setattr(accounts, "GRACE_S", 1)
        with pytest.raises(HookError, match=words):
            bench.translate(
                f"{CHILD}; kill -{signal} $PPID; wait", knobs="JOB_ROUTER_HOOK_TIMEOUT = 1"
            )
    assert bench.translate(ECHO) == job()
    assert_child_ends(bench)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (Path.unlink, "it does not exist"),
        (lambda path: path.chmod(0o644), "it is not executable"),
        (lambda path: path.chmod(0o757), "anyone may write to it;"),
        (lambda path: path.parent.chmod(0o777), "anyone may write to its directory"),
        (lambda path: path.write_text("#!/bin/sh\r\n"), "its first line ends in CRLF"),
        (lambda path: path.write_text("#!/no/python\n"), "interpreter '/no/python' does not exist"),
    ],
)
def test_a_hook_that_cannot_start_says_why(bench, spoil, words):
    hooks = bench.hooks(TRANSLATE_JOB=ECHO)
    spoil(bench.folder / "TRANSLATE_JOB")
    with pytest.raises(HookError, match=f"could not be run as .*{words}"):
        bench.run(hooks.translate(job(), ROUTE))


def test_an_owner_without_an_account_has_no_hook_run(bench):
    with pytest.raises(HookError, match="there is no account 'no-such-one'"):
        bench.translate("touch ran", job(Owner="no-such-one"))
    assert not (bench.folder / "ran").exists()


def test_the_copy_has_no_say_in_which_hook_runs_or_as_whom(bench):
    hooks = bench.hooks("X_HOOK_UPDATE_JOB_INFO = /bin/false", UPDATE_JOB_INFO='echo "$USER = 1"')
    copy = job(Owner="nobody", HookKeyword="X")
    assert list(bench.run(hooks.update(job(), copy))) == [job()["Owner"]]


def test_a_hook_inherits_no_variable_and_no_open_file(bench):
    ad = job()
    limits = {"timeout_s": 60, "max_output_bytes": 10_000}
    variables = bench.run(bench.accounts.run(owner_of(ad), ["env"], **limits)).stdout.splitlines()
    assert {line.split(b"=")[0] for line in variables} == {b"PATH", b"HOME", b"USER", b"LOGNAME"}
    files = bench.run(bench.accounts.run(owner_of(ad), ["ls", "/proc/self/fd"], **limits))
    assert files.stdout.split() == [b"0", b"1", b"2", b"3"]  # the last is the listing's own


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act for others")
def test_hooks_run_as_the_owner_and_one_owners_hanging_hooks_delay_no_other(bench):
    body = f"""if [ $USER = root ]; then echo >> began; until [ -e go ]; do sleep 0.1; done; fi
        {ECHO}; echo "Who = \\"$(id -un)\\"" """
    hooks = bench.hooks("JOB_ROUTER_MAX_HOOKS = 3", TRANSLATE_JOB=body)
    (began := bench.folder / "began").touch()

    async def scene():
        stuck = [asyncio.create_task(hooks.translate(job(), ROUTE)) for _ in range(6)]
        await until(lambda: began.read_text() == "\n" * 3)
        stuck.pop(0).cancel()  # its hook still runs, and so still counts
        other = await hooks.translate(job(Owner="nobody"), ROUTE)
        assert (other["Who"], began.read_text()) == ("nobody", "\n" * 3)
        (bench.folder / "go").touch()
        assert [ad["Who"] for ad in await asyncio.gather(*stuck)] == ["root"] * 5

    bench.run(scene())


def test_a_free_turn_goes_to_whoever_has_fewest():
    async def scene():
        turns, granted = Turns(), []
        turns.limit(4, 3)

        async def ask(owner):
            await turns.take(owner)
            granted.append(owner)

        async def settled():
            for _ in range(3):
                await asyncio.sleep(0)
            return "".join(granted)

        asking = [asyncio.create_task(ask(owner)) for owner in "aaaaabbbc"]
        assert await settled() == "aaabc"
        asking[6].cancel()
        turns.give_back("c")
        assert await settled() == "aaabc"
        turns.give_back("a")
        assert await settled() == "aaabcb"
        turns.give_back("b")
        asking[3].cancel()  # between the grant and its use
        assert await settled() == "aaabcba"
        turns.give_back("a")
        assert all(task.done() for task in asking)

    asyncio.run(scene())
