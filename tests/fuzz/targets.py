"""What is fuzzed, each with its seeds and words, which come from the other tests' data."""

import json
import random
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kuntur_classad import format_ads, parse_ads
from kuntur_config.knob import Kind
from kuntur_config.knobs import KNOBS
from kuntur_config.templates import template_names
from kuntur_jobspec.commands import COMMAND_OF
from kuntur_proto.wire import decode, encode
from kuntur_schedd.records import Record
from tests.classad import generate
from tests.fuzz import cores, decoding, messages, odd, scripts, texts
from tests.fuzz.cage import caged
from tests.pool_fixture import ROOT
from tests.routes.jobs import routes

CASES = Path(__file__).with_name("cases")
"""Inputs that once found a fault, in a folder for each target."""
_MACROS = ["$(A:{})", "$INT({})", "$REAL({})", "$INT(A,{})", "$REAL(A,%{})", "$STRING({})"]
_MACROS += ["$EVAL({})", "$SUBSTR(A,{})", "$CHOICE({},a)", "$RANDOM_INTEGER(1,{})", "$Fpq({})"]
_MACROS += ["$ENV({})", "$({})", "$$([{}])", "{} GB", "{},a", *["{}"] * 20]


class Target(NamedTuple):
    run: Callable
    seeds: Callable
    mutate: Callable | None = None
    """Changes an input in a way that knows its structure."""
    is_bytewise: bool = True
    """The fuzzer may also change it blindly."""


def furnish(folder):
    for name, text in texts.FILES.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    return folder


def run(name, data, folder):
    with caged(folder):
        TARGETS[name].run(data, folder)


def seeds(name):
    made = TARGETS[name].seeds()
    return [s if isinstance(s, bytes) else s.encode(errors="surrogateescape") for s in made]


def words(name):
    """For the fuzzer's dictionary."""
    found = {w for seed in seeds(name) for w in re.findall(rb"\$?\w{2,40}\(?|[!-/:-@]{2,3}", seed)}
    return sorted(found | {s.encode() for s in odd.STRINGS if 0 < len(s) < 30})


def _vectors(file, field):
    lines = (ROOT / f"tests/conformance/{file}.jsonl").read_bytes().splitlines()
    return [json.loads(line)[field] for line in lines]


def _expressions():
    rng = random.Random(0)
    return [*_vectors("expressions", "expr")[::4], *(odd.call(rng) for _ in range(300))]


def _ads():
    ads = parse_ads(generate.TARGET, "new")
    return [*_vectors("ads", "text"), *(format_ads(ads, form) for form in texts.FORMS)]


def _configs():
    return [*_vectors("config", "config")[::3], *(f"use {name}\n" for name in template_names())]


def _routes():
    bodies = _vectors("transforms", "transform")
    settings = "GridResource = batch slurm\nMaxJobs = 5\nFailureRateThreshold = 0.1\n"
    settings += "JobFailureTest = ExitCode != 0\nEditJobInPlace = false\nWaitWhenFull = true\n"
    entry = '[name = "a"; GridResource = "batch slurm"; MaxIdleJobs = 2; requirements = true;'
    entry += ' set_A = 1; eval_set_B = A + 1; copy_Cmd = "C"; delete_D = true; TargetUniverse = 9]'
    return [
        *(routes(A=f"REQUIREMENTS Owner == 1\n{settings}", B=settings + b) for b in bodies[::3]),
        *(routes(A=body) for body in bodies),
        f"JOB_ROUTER_DEFAULTS = [MaxJobs = 3]\nJOB_ROUTER_ENTRIES @=end\n{entry}\n@end\n",
    ]


def _events():
    events = (ROOT / "tests/bindings/events.log").read_text().split("...\n")
    return [f"{event}...\n" for event in events]


def _formats():
    shown = ("Owner", "Scaled", "Big", "Raw", "Listed", "RequestCpus / 3.0")
    return [f"a\\t%-8.3l{letter}%%\\x41\n{what}" for letter in "sduxcfgvVrTY" for what in shown]


def _encoded(choices):
    rng = random.Random(0)
    return [encode(value) for kinds in choices for value in messages.examples(kinds, rng, 8)]


def _stored():
    pools = [cores.play(scripts.as_bytes(story), None) for story in scripts.stories().values()]
    logs = [[r for entry in pool.entries for r in decode(entry, list[Record])] for pool in pools]
    return [*map(encode, logs), *_encoded(decoding.STORED)]


def _value(rng):
    return rng.choice(_MACROS).replace("{}", odd.text(rng))


def _knob(rng):
    if rng.random() < 0.1:
        return f"use {rng.choice(template_names())}({_value(rng)}, {_value(rng)})"
    name = rng.choice(list(KNOBS.values())).name
    return f"{re.sub('<[^>]*>', rng.choice(['1', 'A']), name)} = {_value(rng)}"


def _number(rng):
    knob = rng.choice([k for k in KNOBS.values() if k.kind in (Kind.INTEGER, Kind.REAL)])
    low = -1e308 if knob.low is None else knob.low
    high = knob.high or (1e10 if knob.unit == "seconds" else 1e308)
    value = rng.choice([low, high, *(n for n in odd.INTEGERS + odd.REALS if low <= n <= high)])
    return f"{re.sub('<[^>]*>', 'A', knob.name)} = {value}\n"


def _mutate_numbers(data, rng):
    lines = data.decode().splitlines(keepends=True)[-6:]
    return "".join([*lines, *(_number(rng) for _ in range(6))]).encode()


def _command(rng):
    added = f"+{rng.choice(messages.attribute_names())}"
    return f"{rng.choice(list(COMMAND_OF)) if rng.random() < 0.8 else added} = {_value(rng)}"


def _rule(rng):
    verb = rng.choice(["SET", "EVALSET", "DEFAULT", "EVALMACRO", "COPY", "RENAME", "DELETE"])
    subject = rng.choice(["A", "Cmd", "JobUniverse", "GridResource", "/(.*)/", odd.text(rng)])
    return f"{verb} {subject} {_value(rng)}"


def _mutate_text(line, data, rng):
    text = data.decode(errors="surrogateescape")
    for _ in range(rng.choice([1, 1, 2])):
        adds = line and rng.random() < 0.6
        text = odd.with_line(text, line(rng), rng) if adds else odd.with_odd_token(text, rng)
    return text.encode(errors="surrogateescape")


def _mutate_expression(data, rng):
    if rng.random() < 0.5:
        return odd.call(rng).encode()
    return _mutate_text(None, data, rng)


def _lines(line=None):
    return partial(_mutate_text, line)


TARGETS = {
    "expressions": Target(texts.expression, _expressions, _mutate_expression),
    "ads": Target(texts.ads, _ads, _lines()),
    "config": Target(texts.config, _configs, _lines(_knob)),
    "settings": Target(texts.settings, lambda: ["\n"], _mutate_numbers, is_bytewise=False),
    "submit": Target(texts.submit, partial(_vectors, "submit", "submit"), _lines(_command)),
    "transforms": Target(
        texts.transform, partial(_vectors, "transforms", "transform"), _lines(_rule)
    ),
    "routes": Target(texts.routes, _routes, _lines(_rule)),
    "userlogs": Target(texts.user_log, _events, _lines()),
    "formats": Target(texts.printf, _formats, _lines()),
    "messages": Target(decoding.message, partial(_encoded, decoding.SENT)),
    "records": Target(decoding.stored, _stored),
    "cores": Target(
        cores.play,
        lambda: map(scripts.as_bytes, scripts.stories().values()),
        scripts.mutate,
        is_bytewise=False,
    ),
}
