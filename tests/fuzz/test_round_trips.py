"""What one part writes, another reads back the same. Ads have theirs in tests/classad."""

import re
from typing import get_args

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kuntur.htcondor.enums import JobEventType
from kuntur.htcondor.eventads import event_ad
from kuntur.logreading import LogReader
from kuntur_classad import ClassAd
from kuntur_jobspec.arguments import (
    arguments_attribute,
    job_argv,
    job_environment,
    quote_arguments,
    quote_environment,
    read_environment,
)
from kuntur_proto.events import JobDetail, JobHeld
from kuntur_proto.jobs import JobId
from kuntur_proto.subjects import (
    Address,
    Principal,
    Role,
    escape,
    message_subject,
    sender_of,
    signing,
    unescape,
)
from kuntur_proto.wire import decode_any, encode
from kuntur_schedd.outbox import LogSpan, Notice
from kuntur_schedd.records import Record
from tests.fuzz import decoding, messages
from tests.user_logs import entries

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
rngs = st.randoms(use_true_random=True)
"""Hypothesis draws the seed."""

words = st.text("ab '\"\\\t\n$;=\u00a0")
plain_words = st.text("ab'\"\\$;=\u00a0", min_size=1)
names = st.text("AB_1", min_size=1)
raw_names = st.one_of(
    st.text(".*> %2E@=a\né", min_size=1),
    st.binary(min_size=1).map(lambda data: data.decode(errors="surrogateescape")),
)
KINDS = {
    kind: None
    for union in (*decoding.SENT, Record, *decoding.STORED[1:])
    for kind in get_args(union) or [union]
}


def in_double_quotes(text):
    return '"' + text.replace('"', '""') + '"'


def argv_of(written):
    return job_argv(ClassAd(dict([arguments_attribute(written)])))


@seeded
@given(st.lists(words))
def test_arguments_in_the_new_syntax(argv):
    assert argv_of(in_double_quotes(quote_arguments(argv))) == argv


@seeded
@given(st.lists(plain_words))
def test_arguments_in_the_old_syntax(argv):
    assert argv_of(" ".join(argv).replace('"', '\\"')) == argv


@seeded
@given(st.dictionaries(names, words))
def test_an_environment_in_the_new_syntax(variables):
    quoted = quote_environment(variables)
    assert read_environment(in_double_quotes(quoted)) == variables
    assert job_environment(ClassAd({"Environment": quoted})) == variables


@seeded
@given(st.dictionaries(names, words), st.sampled_from(";|"))
def test_an_environment_in_the_old_syntax(variables, delimiter):
    assume(not {delimiter, "\n"} & set("".join(variables.values())))
    written = "".join(f"{delimiter}{name}={value}" for name, value in variables.items())
    assert read_environment(written) == job_environment(ClassAd({"Env": written})) == variables


@seeded
@given(raw_names)
def test_any_name_is_one_token_of_a_subject(name):
    assert re.fullmatch(r"[\w%-]+", escape(name), re.ASCII)
    assert unescape(escape(name)) == name


@seeded
@given(st.sampled_from(Role), raw_names, raw_names, st.booleans(), st.none() | st.integers(0))
def test_a_subject_tells_its_sender(role, name, addressee, is_admin, uid):
    sender = signing(Principal(role, name), is_admin, uid)
    read = sender_of(message_subject(Address(Role.SCHEDD, addressee), sender))
    assert (read, getattr(read, "__dict__", None)) == (sender, getattr(sender, "__dict__", None))


@settings(seeded, max_examples=3)
@given(rngs)
def test_messages_and_records_of_every_type(rng):
    for kind in KINDS:
        sent = next(messages.examples(kind, rng, 100))
        # By their text, since NaN equals nothing.
        assert _text(decode_any(encode(sent), kind)) == _text(sent)


def _text(message):
    return sorted(re.split(r"[{}, ]", repr(message)))  # the order within a set may differ


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("logs") / "job.log"


def written_and_read(detail, log, notes=()):
    span = LogSpan(b"job.log", 2, 1, notes)
    notice = Notice(1, 1_900_000_000.0, "ann", JobId(7, 2), detail, logs=(span,))
    written = [text for _, text in entries([notice])]
    log.write_text("".join(written))
    return written, LogReader(log).read()


@settings(seeded, max_examples=20)
@given(rngs, st.lists(st.text(".\n0 (é"), max_size=2))
def test_user_log_events_of_every_type(log, rng, notes):
    for kind in get_args(JobDetail):
        written, read = written_and_read(next(messages.examples(kind, rng, 100)), log, notes)
        assert [f"{event.text}...\n" for event in read] == written
        assert all((event.job, event.at) == ((7, 2), 1_900_000_000) for event in read)


@seeded
@given(st.lists(st.text("a.é'\"1", min_size=1), min_size=1).map(" ".join), st.integers(0, 2**31))
def test_a_hold_is_read_from_the_log_with_its_reason(log, reason, code):
    _, (event,) = written_and_read(JobHeld(reason=reason, code=code, subcode=3), log)
    ad = event_ad(event, JobEventType.JOB_HELD)
    assert (ad["HoldReason"], ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == (reason, code, 3)
