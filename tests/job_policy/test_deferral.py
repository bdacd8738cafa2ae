"""Dates: cron schedules, and what the schedd does when one is missed."""

from datetime import datetime

import pytest

from kuntur_classad import InputError
from kuntur_jobspec.cron import Schedule
from kuntur_proto.jobs import Exited
from tests.services.jobs import HELD, IDLE

FRIDAY = datetime(2027, 1, 1, 12, 30, 20)


@pytest.mark.parametrize(
    ("fields", "start"),
    [
        ({}, (2027, 1, 1, 12, 31)),
        ({"CronMinute": 30}, (2027, 1, 1, 13, 30)),
        ({"CronMinute": "*/20"}, (2027, 1, 1, 12, 40)),
        ({"CronMinute": "5, 10-50/25", "CronHour": "0-12/6"}, (2027, 1, 1, 12, 35)),
        ({"CronHour": 3, "CronDayOfWeek": 7}, (2027, 1, 3, 3, 0)),
        ({"CronDayOfMonth": 20, "CronDayOfWeek": 1}, (2027, 1, 4, 0, 0)),
        ({"CronDayOfMonth": 29, "CronMonth": 2}, (2028, 2, 29, 0, 0)),
    ],
)
def test_next_start(fields, start):
    assert Schedule.read(fields).next_after(FRIDAY.timestamp()) == datetime(*start).timestamp()


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("cron_minute = 60", "from 0 to 59, not '60'"),
        ("cron_hour = 5-2", "not '5-2'"),
        ("cron_minute = */0", "not '*/0'"),
        ("cron_month = jan", "from 1 to 12"),
        ("cron_month = 2\ncron_day_of_month = 30", "no month"),
        ("allowed_job_duration = -5", "number of seconds"),
    ],
)
def test_submit_refuses_at_the_line(bench, lines, words):
    with pytest.raises(InputError) as refused:
        bench.queue(lines)
    assert words in refused.value.diagnostic.message
    assert refused.value.diagnostic.place.line == 2


def test_a_job_that_no_slot_takes_in_time_is_held(bench):
    bench.queue(f"deferral_time = {int(bench.now.wall) + 3}\ndeferral_window = 2")
    bench.wait(4)
    assert bench.status() == IDLE
    bench.wait(1)
    assert (bench.status(), bench.ad()["HoldReasonCode"]) == (HELD, 20)
    assert bench.verdicts()[0].place == "job.sub:2"


def test_a_schedule_gives_a_new_date_after_a_miss_and_after_each_run(bench):
    bench.queue("cron_minute = *\ncron_window = 5\non_exit_remove = false")
    first = bench.ad()["DeferralTime"]
    assert (first % 60, 0 < first - bench.now.wall <= 60) == (0, True)
    bench.wait(int(first - bench.now.wall) + 5)
    assert (bench.status(), bench.ad()["DeferralTime"]) == (IDLE, first + 60)
    bench.start()
    bench.wait(56)
    bench.end(Exited())
    assert (bench.status(), bench.ad()["DeferralTime"]) == (IDLE, first + 120)
    bench.edit(1, CronMinute="noon", DeferralTime=0)
    assert (bench.status(), bench.ad()["HoldReasonCode"]) == (HELD, 25)
