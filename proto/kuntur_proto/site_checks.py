"""What a site's ad lacks or has in the wrong type, and what follows from that."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from kuntur_classad import ClassAd, Expr, unparse
from kuntur_proto import sites
from kuntur_proto.reasons import clip
from kuntur_proto.wire import encode

MAX_NAME_CHARS = 255
MAX_AD_BYTES = 256 << 10
"""It travels with every match."""

Severity = Literal["error", "warning", "note"]


class Finding(NamedTuple):
    """An ad with an error is refused."""

    severity: Severity
    attribute: str
    message: str
    hint: str = ""
    missing: bool = False


class _Kind(NamedTuple):
    words: str
    types: tuple[type, ...]
    example: str
    per_job: bool = False
    """An expression of it may look at the job."""


_TEXT = _Kind("a string", (str,), '"site-b"')
_RESOURCE = _Kind("a string", (str,), '"batch slurm"', per_job=True)
_COUNT = _Kind("a whole number, 0 or more", (int,), "0")
_FLAG = _Kind("true or false", (bool, int), "true")
_CONDITION = _Kind("a condition", (bool, int, float), "true", per_job=True)
_NUMBER = _Kind("a number", (int, float, bool), "0", per_job=True)


class _Rule(NamedTuple):
    attribute: str
    kind: _Kind
    if_missing: Severity | None
    if_wrong: Severity
    consequence: str


def _blank(column: str) -> str:
    return f"'kuntur status' shows no {column} for the site"


_RULES = (
    _Rule("Name", _TEXT, "error", "error", "the site cannot be told from others"),
    _Rule("Requirements", _CONDITION, "warning", "warning", "no job matches the site"),
    _Rule("Rank", _NUMBER, None, "warning", "it counts as 0"),
    _Rule(
        "GridResource",
        _RESOURCE,
        "note",
        "warning",
        "jobs with 'grid_resource = $$(GridResource)' cannot run there",
    ),
    _Rule(
        sites.MANY_MATCHES,
        _FLAG,
        "warning",
        "warning",
        f"the ad takes only one match every {sites.REST_S:g} s",
    ),
    _Rule(sites.MATCHES, _COUNT, None, "warning", "the matches are counted from 0"),
    _Rule(
        sites.SEQUENCE,
        _COUNT,
        "note",
        "warning",
        "any ad of this name replaces this one and its count of matches, even an older one",
    ),
    _Rule(sites.TOTAL_CPUS, _COUNT, "warning", "warning", _blank("CPUs")),
    _Rule(sites.FREE_CPUS, _COUNT, "warning", "warning", _blank("free CPUs")),
    _Rule(sites.RUNNING_JOBS, _COUNT, "warning", "warning", _blank("running jobs")),
    _Rule(sites.WAITING_JOBS, _COUNT, "warning", "warning", _blank("waiting jobs")),
)
KNOWN_ATTRIBUTES = ("MyType", *(rule.attribute for rule in _RULES))


def check_site_ad(ad: ClassAd) -> list[Finding]:
    """The errors first."""
    findings = [*_identity(ad), *filter(None, (_against(rule, ad) for rule in _RULES))]
    if ad.evaluate("Requirements") is False and _stands_alone(ad, "Requirements"):
        findings.append(Finding("note", "Requirements", "Requirements is false, so no job matches"))
    if ad.evaluate(sites.MANY_MATCHES) is False:
        message = f"{sites.MANY_MATCHES} is false, so the ad takes one match a minute"
        findings.append(Finding("note", sites.MANY_MATCHES, message))
    return sorted(findings, key=lambda finding: finding.severity != "error")


def _identity(ad: ClassAd) -> Iterator[Finding]:
    if "MyType" not in ad:
        yield Finding("note", "MyType", 'MyType is missing, so it is taken to be "Machine"')
    elif ad.string("MyType").lower() != "machine":
        message = f"MyType is {_shown(ad, 'MyType')}, and only a site can be advertised"
        yield Finding("error", "MyType", message, 'write MyType = "Machine"')
    name = ad.evaluate("Name")
    if isinstance(name, str):
        if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_CHARS):
            message = f"Name must be 1 to {MAX_NAME_CHARS} characters that can be printed"
            yield Finding("error", "Name", message)
        elif not isinstance(ad["Name"], str):
            message = "Name is an expression, so the site's name could change"
            yield Finding("error", "Name", message, f"write Name = {unparse(name)}")
    if (size := len(encode(ad))) > MAX_AD_BYTES:
        largest = max(ad, key=lambda attribute: len(unparse(ad[attribute])))
        message = f"the ad has {size:,} bytes, and a site's may have {MAX_AD_BYTES:,}"
        yield Finding("error", largest, message, f"its largest attribute is {clip(largest, 100)}")


def _against(rule: _Rule, ad: ClassAd) -> Finding | None:
    name, kind = rule.attribute, rule.kind
    if name not in ad:
        message = f"{name} is missing, so {rule.consequence}"
        hint = f"add a line such as {name} = {kind.example}"
        return Finding(rule.if_missing, name, message, hint, True) if rule.if_missing else None
    if kind.per_job and not _stands_alone(ad, name):
        return None
    value = ad.evaluate(name)
    if type(value) in kind.types and not (kind is _COUNT and sites.count_in(ad, name) is None):
        return None
    hint = f"write it as in {name} = {kind.example}"
    if isinstance(value, str):
        hint = "take the quotes away"
    elif str in kind.types:
        hint = "put it in double quotes"
    message = f"{name} is {_shown(ad, name)} and not {kind.words}, so {rule.consequence}"
    return Finding(rule.if_wrong, name, message, hint)


def _stands_alone(ad: ClassAd, name: str) -> bool:
    """Whether its value is the same for every job."""
    found = ad.references([name])
    return not (found.target or found.dynamic or found.volatile)


def _shown(ad: ClassAd, name: str) -> str:
    value, written = clip(unparse(ad.evaluate(name)), 60), ad[name]
    if isinstance(written, Expr) and written.text != value:
        return f"{value} ({clip(written.text, 60)})"
    return f"the string {value}" if isinstance(written, str) else value
