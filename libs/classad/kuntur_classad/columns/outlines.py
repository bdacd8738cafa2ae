"""Taking the numbers and strings out of an expression without parsing it.

Jobs' requirements differ in those and share the rest, the outline, which is parsed only once. In
an outline each of them is replaced by its own place in the list, from 1: `Mips > 1 && Site == "2"`.
"""

import re

# These go on from a piece's first character, which the search finds quickly if it stands alone.
_TO_QUOTE = r'(?:[^"\\]++|\\.)*+"'
_STRINGS = rf'(?<="){_TO_QUOTE}(?:\s*+"{_TO_QUOTE})*+'
_NUMBER = r"(?<=[.\d])(?<!\w\d)(?:[eE][-+]\d|[\w.])*+"
_NO_LITERAL = r"(?<=')(?:[^'\\]++|\\.)*+'|(?<=/)(?:/[^\n]*|\*.*?\*/)"
_UNCLOSED = r"""(?<=["']).*|(?<=/)\*.*"""
"""It takes the rest of the text, which would otherwise be searched again from each such mark."""
_FIRST = r"""["'/.0-9](?<!\.(?!\d))"""
_PIECES = re.compile(
    f"({_FIRST}(?:{_NUMBER}|{_STRINGS}|{_NO_LITERAL}|{_UNCLOSED}))", re.DOTALL | re.ASCII
)
_STAND_INS = {'"': '"%d"', ".": " %d"}
"""By the first character. `is.5` is two tokens, and `is1` would be one."""


def take_apart(text: str) -> tuple[str, list[str]]:
    """The outline, and the literals as they are written."""
    pieces, literals = _PIECES.split(text), list[str]()
    for at in range(1, len(pieces), 2):
        if (first := pieces[at][0]) not in "'/":
            literals.append(pieces[at])
            pieces[at] = _STAND_INS.get(first, "%d") % len(literals)
    return "".join(pieces), literals


def put_together(outline: str, literals: list[str]) -> str:
    """For any part of an outline."""

    def literal(found: re.Match[str]) -> str:
        return found[0] if found[0][0] in "'/" else literals[int(found[0].strip('"')) - 1]

    return _PIECES.sub(literal, outline)
