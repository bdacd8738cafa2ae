"""The reader of user logs."""

import time

import pytest

from kuntur import InputError
from kuntur.logreading import LogReader

SUBMITTED = "000 (012.003.000) 2026-03-04 05:06:07 Job submitted from host: <ap>\n"
HELD = "012 (012.003.000) 2026-03-04 05:06:09 Job was held.\n\tcafé ...\n\tCode 1 Subcode 0\n"
LOG = f"{SUBMITTED}...\n{HELD}...\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job.log"


def test_log_that_appears_byte_by_byte_gives_each_event_once_and_whole(path):
    reader = LogReader(path)
    events = reader.read()
    with path.open("wb", buffering=0) as file:
        for byte in LOG.encode():
            file.write(bytes([byte]))
            events += reader.read()
    assert [(e.number, e.job, e.text) for e in events] == [
        (0, (12, 3), SUBMITTED),
        (12, (12, 3), HELD),
    ]
    assert events[0].at == time.mktime((2026, 3, 4, 5, 6, 7, 0, 0, -1))
    assert events[0].body == "Job submitted from host: <ap>\n"
    assert LogReader(path, events[0].end).read() == events[1:]


@pytest.mark.parametrize(
    ("when", "at"),
    [
        ("1970-01-02 00:00:01.250Z", 86401.25),
        ("1970-01-02T00:00:01Z", 86401),
        ("03/04 05:06:07", time.mktime((time.localtime().tm_year, 3, 4, 5, 6, 7, 0, 0, -1))),
    ],
)
def test_htcondors_other_ways_to_write_the_time_are_read(path, when, at):
    path.write_bytes(f"035 (007.-01.000) {when} Cluster submitted\r\n...\r\n".encode())
    [event] = LogReader(path).read()
    assert (event.job, event.at, event.body) == ((7, -1), at, "Cluster submitted\n")


def test_what_is_no_event_is_passed_over(path):
    path.write_bytes(b"\xff\0junk\n...\n" + f"{HELD}{SUBMITTED}...\n".encode())
    assert [event.text for event in LogReader(path).read()] == [SUBMITTED]


def test_log_that_is_emptied_or_replaced_is_read_from_its_start(path):
    reader = LogReader(path)
    path.write_text(LOG)
    assert len(reader.read()) == 2
    path.write_text(f"{HELD}...\n")
    assert len(reader.read()) == 1
    path.with_name("new").write_text(LOG * 2)
    path.with_name("new").replace(path)
    assert len(reader.read()) == 4


def test_log_in_another_format_is_refused(path):
    path.write_text('{\n  "Cluster": 1\n}\n')
    with pytest.raises(InputError, match="is in JSON"):
        LogReader(path).read()
