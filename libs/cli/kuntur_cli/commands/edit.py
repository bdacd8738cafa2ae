"""`kuntur edit`."""

from argparse import Namespace
from itertools import takewhile

from kuntur import Client, InputError, Raw
from kuntur.selection import Target, parse_target
from kuntur_classad import Diagnostic
from kuntur_cli.arguments import Parser, add_constraint, add_schedd
from kuntur_cli.commands import Action
from kuntur_cli.output import report, say
from kuntur_cli.wording import plural


def edit_command(parser: Parser) -> Action:
    """Set attributes of queued jobs: of all that are selected, or of none.

    Name the jobs first, by ids or by one owner, unless --constraint or --all selects them. A value
    is a ClassAd expression, so a string needs double quotes inside the shell's own.

    Example:
      kuntur edit 12.0 RequestMemory 2048
      kuntur edit 12 13 RequestMemory=4GB JobPrio=5
      kuntur edit --constraint 'JobStatus == 5' Team '"physics"'
    """
    parser.usage = "%(prog)s [options] [ID ... | OWNER] NAME VALUE [NAME VALUE ...]"
    parser.add_argument(
        "words", metavar="NAME VALUE", nargs="+", help="an attribute's new value; or NAME=VALUE"
    )
    add_constraint(parser, "jobs")
    parser.add_argument("--all", action="store_true", help="all the jobs that you may change")
    parser.add_argument(
        "--allow-near-miss", action="store_true", help="accept a new name that looks misspelt"
    )
    add_schedd(parser)

    async def edit(arguments: Namespace) -> int:
        constraint = arguments.constraint
        if arguments.all and constraint is None:
            constraint = "true"
        targets = _targets(parser, arguments.words, needed=constraint is None)
        if arguments.all and targets:
            parser.error("--all cannot go with ids")
        attributes = _attributes(parser, arguments.words[len(targets) :])
        async with Client(schedd=arguments.schedd) as client:
            edited = await client.edit(
                targets,
                {name: Raw(text) for name, text in attributes.items()},
                constraint=constraint,
                allow_near_miss=arguments.allow_near_miss,
            )
        report(*(Diagnostic(text, severity="warning") for text in edited.warnings))
        say(f"{plural(edited.count, 'job')} edited.")
        return 0

    return edit


def _targets(parser: Parser, words: list[str], *, needed: bool) -> list[Target]:
    named = list(takewhile(lambda word: word[:1].isdigit(), words))
    if needed and not named:
        if "=" in words[0] or (len(words) % 2 == 0 and not any("=" in word for word in words)):
            parser.error("name the jobs to edit first: ids, an owner, --constraint or --all")
        named = words[:1]
    try:
        return [parse_target(word) for word in named]
    except InputError as error:
        parser.error(f"{error.diagnostic.message}; {error.diagnostic.hint}")


def _attributes(parser: Parser, words: list[str]) -> dict[str, str]:
    attributes: dict[str, str] = {}
    rest = iter(words)
    for word in rest:
        name, equals, value = (part.strip() for part in word.partition("="))
        if not equals and (value := next(rest, "")) == "=":
            value = next(rest, "")
        name = name.removeprefix("+")
        if not value:
            parser.error(f"'{name}' has no value; write NAME VALUE or NAME=VALUE")
        if name.lower() in map(str.lower, attributes):
            parser.error(f"'{name}' is set twice")
        attributes[name] = value
    if not attributes:
        parser.error("say what to set: NAME VALUE or NAME=VALUE")
    return attributes
