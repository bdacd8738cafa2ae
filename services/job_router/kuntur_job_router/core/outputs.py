"""The names of a job's outputs, where they depend on the machine that its copy ran on."""

import re

from kuntur_classad import ClassAd
from kuntur_proto.handover import OUTPUT_ATTRIBUTES
from kuntur_proto.jobs import EXPANDED

_REFERENCE = re.compile(r"\$\$\((?:\[.{0,4096}?\]|[^)]{0,4096}+)\)", re.DOTALL)
_FILLING = r"[^/,;=\\\0]"


def output_names(source: ClassAd, copy: ClassAd) -> ClassAd | None:
    """Only where the copy has filled in the source's own text.

    Another pool must not choose where files are written, so a value is at most part of one name.
    """
    names = ClassAd()
    for name in OUTPUT_ATTRIBUTES:
        if isinstance(filled := copy.get(EXPANDED + name), str):
            text = source.string(name)
            if _fills(filled, text) and filled.count("..") == text.count(".."):
                names[name] = filled
    return names or None


def _fills(filled: str, text: str) -> bool:
    first, *rest = map(re.escape, _REFERENCE.split(text))
    if not rest:
        return False
    # Each gap but the last ends as early as it can, which keeps the search linear.
    middle = "".join(f"(?>{_FILLING}+?{fixed})" for fixed in rest[:-1])
    return re.fullmatch(f"{first}{middle}{_FILLING}+{rest[-1]}", filled) is not None
