"""Answers the `config` vectors."""

import tempfile
from pathlib import Path

from kuntur_classad import InputError, parse_ads
from kuntur_config import load_files
from tests.conformance.values import encode_value


def answer(case):
    with tempfile.TemporaryDirectory() as folder:
        directory = Path(folder)
        for name, text in {**case.get("files", {}), "case.conf": case["config"]}.items():
            path = directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
            path.chmod(0o755)
        try:
            config = load_files(
                [directory / "case.conf"],
                subsystem=case.get("subsystem") or "TOOL",
                local_name=case.get("local_name"),
                environ={"TZ": "UTC", "LC_ALL": "C", **case.get("env", {})},
            )
            return {
                "accepted": True,
                "values": {name: config.text(name) or None for name in case.get("names", ())},
                "results": [_probe(config, probe) for probe in case.get("probes", ())],
            }
        except InputError:
            return {"accepted": False}


def _probe(config, probe):
    config.text(probe["name"])  # a failure to expand refuses the case, unlike one to parse
    try:
        expression = config.expression(probe["name"])
    except InputError:
        expression = None
    if expression is None:
        return {"type": "syntax-error"}
    my, target = (parse_ads(probe.get(side) or "[]", "new")[0] for side in ("my", "target"))
    return encode_value(expression.evaluate(my, target))
