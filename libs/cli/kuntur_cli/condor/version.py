"""`condor_version`."""

from kuntur_cli.condor.options import Option, Syntax
from kuntur_cli.output import say
from kuntur_config import banners

_SYNTAX = Syntax(
    "condor_version [-arch] [-opsys]",
    Option("a[rch]", "print only the architecture"),
    Option("o[psys]", "print only the operating system"),
)


def condor_version(argv: list[str]) -> int:
    line = _SYNTAX.read(argv)
    if line.words:
        raise _SYNTAX.error(f"unrecognized argument {line.words[0]}")
    parts = {"arch": banners.architecture, "opsys": banners.system}
    asked = [part() for name, part in parts.items() if line.has(name)]
    say("\n".join(asked or banners.attributes().values()))
    return 0
