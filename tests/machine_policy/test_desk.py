"""A drain outlasts its startd."""

import asyncio
import os
import pwd
from types import SimpleNamespace

import pytest

from kuntur_classad import InputError
from kuntur_config import load_config
from kuntur_proto.machines import CancelDrain, Drain
from kuntur_proto.subjects import Principal, Role
from kuntur_startd.policy.desk import Desk

ME = pwd.getpwuid(os.geteuid()).pw_name


def boot(make_node, state, *commands):
    node = make_node()
    desk = Desk(node.core, lambda: load_config(None), lambda: None, state, lambda *_, **__: None)
    desk.restore_drain()
    for command in commands:
        asyncio.run(desk.answer(SimpleNamespace(message=command, sender=Principal(Role.USER, ME))))
    return node


@pytest.mark.parametrize("ending", [CancelDrain("b"), Drain("b", resume=True)])
def test_a_drain_lasts_through_restarts_until_it_is_ended(make_node, tmp_path, ending):
    since = boot(make_node, tmp_path, Drain("a", reason="disk")).slot()["LastDrainStartTime"]
    node = boot(make_node, tmp_path)
    assert node.claim() == f"slot1@node takes no jobs: {ME} drained node: disk"
    assert (node.phase(), node.slot()["LastDrainStartTime"]) == ("Drained/Idle", since)
    boot(make_node, tmp_path, ending)
    assert boot(make_node, tmp_path).phase() == "Unclaimed/Idle"


def test_a_drain_that_cannot_be_written_down_still_drains(make_node, tmp_path, caplog):
    assert boot(make_node, tmp_path / "gone", Drain("a")).phase() == "Drained/Idle"
    assert "a restart will undo this command" in caplog.text


def test_a_damaged_record_of_a_drain_stops_the_start(make_node, tmp_path):
    (tmp_path / "drain.json").write_text("{")
    with pytest.raises(InputError, match="delete it, which cancels the drain"):
        boot(make_node, tmp_path)
