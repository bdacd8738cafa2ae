"""The new form: `[ Name = value; ... ]`, one after another or as a list in braces."""

from collections.abc import Iterable

from ..ad import ClassAd
from ..lexer import Source
from ..parser import Parser
from ..printer import NEW_SYNTAX
from ..text import record_to_ad, to_tree


def read_new(source: Source) -> list[ClassAd]:
    parser = Parser(source)
    closer = "}" if parser.accept("{") else "end"
    ads = []
    while not parser.accept(closer):
        ads.append(record_to_ad(parser.ad()))
        parser.accept(",")
    parser.expect("end", "nothing after the list of ads")
    return ads


def write_new(ads: Iterable[ClassAd]) -> str:
    lines = []
    for ad in ads:
        lines.append("[\n")
        for name, stored in ad.items():
            lines.append(f"  {NEW_SYNTAX.name(name)} = {NEW_SYNTAX.text(to_tree(stored))};\n")
        lines.append("]\n")
    return "".join(lines)
