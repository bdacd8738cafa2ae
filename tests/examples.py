"""The commands that a page of the manual shows, each with what it prints."""

import re
from typing import NamedTuple

from tests.pool_fixture import ROOT


class Example(NamedTuple):
    command: str
    shown: str
    """`...` stands for any part of a line."""

    def shows(self, output):
        return re.fullmatch(".*".join(map(re.escape, self.shown.split("..."))), output)


def examples(page, language="console"):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    parts = re.split(r"^\$ ", "".join(blocks), flags=re.MULTILINE)[1:]
    return [Example(*part.split("\n", 1)) for part in parts]
