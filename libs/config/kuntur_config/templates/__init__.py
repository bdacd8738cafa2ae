"""`use CATEGORY : Name(arguments)`: finds templates and fills in their arguments.

An entry point of the group `kuntur.config_templates` is named for a category, and gives a mapping
from the names of templates to their text. Several packages may add to one category.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache

from kuntur_classad.diagnostic import Diagnostic, InputError, Place
from kuntur_config.lines import BLANKS
from kuntur_config.references import closing_parentheses, split_arguments
from kuntur_config.spelling import did_you_mean

_ITEM = re.compile(r"[\s,]*([^\s,(]+)\s*(\(?)")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_ARGUMENT = re.compile(r"\$\(([0-9]{1,9})([?#+\"]?)(:|(?=\)))")


def template_names() -> list[str]:
    """Every template, as 'CATEGORY:Name'."""
    return [f"{c}:{name}" for c, names in sorted(_catalogue().items()) for name in sorted(names)]


def template_text(name: str) -> str:
    """The text of 'CATEGORY:Name', in any letter case. Raises InputError if there is none."""
    category, _, template = name.partition(":")
    return _find(category.strip(), template.strip(), None)


def expand_use(category: str, items: str, place: Place | None) -> Iterator[str]:
    """The text of each template in a list such as 'A, B(1, 2)', with its arguments in place."""
    _category(category, place)
    return fill_each(items, lambda name: _find(category, name, place), place)


def fill_each(items: str, find: Callable[[str], str], place: Place | None) -> Iterator[str]:
    """As `expand_use`, for templates whose texts `find` gives by name."""
    closers = closing_parentheses(_STRING.sub(lambda found: "x" * len(found[0]), items))
    position = 0
    while item := _ITEM.match(items, position):
        position, arguments = item.end(), ""
        if item[2]:
            if (close := closers.get(position)) is None:
                raise InputError(Diagnostic(f"the arguments of {item[1]} lack a ')'", place))
            position, arguments = close + 1, items[position:close]
        yield _fill(find(item[1]), arguments)
    if rest := items[position:].strip(BLANKS + ","):
        raise InputError(Diagnostic(f"'{rest}' is not the name of a template", place))


@cache
def _installed() -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """The templates of each category, and for some why part of them is missing."""
    from kuntur_classad.plugins import Group, PluginError, installed

    catalogue: dict[str, dict[str, str]] = {}
    troubles: dict[str, str] = {}
    for plugin in installed(Group.TEMPLATES):
        templates = catalogue.setdefault(plugin.name.upper(), {})
        try:
            templates.update(plugin.load())
        except PluginError as error:
            troubles[plugin.name.upper()] = str(error)
    return catalogue, troubles


def _catalogue() -> dict[str, dict[str, str]]:
    return _installed()[0]


def _category(category: str, place: Place | None) -> dict[str, str]:
    if (templates := _catalogue().get(category.upper())) is None:
        hint = did_you_mean(category, _catalogue()) or f"there are {', '.join(_catalogue())}"
        raise InputError(Diagnostic(f"there is no category of templates '{category}'", place, hint))
    return templates


def _find(category: str, name: str, place: Place | None) -> str:
    templates = _category(category, place)
    for known, text in reversed(templates.items()):
        if known.lower() == name.lower():
            return text.strip("\n") + "\n"
    hint = _installed()[1].get(category.upper()) or did_you_mean(name, templates)
    hint = hint or f"it has {', '.join(sorted(templates))}"
    raise InputError(Diagnostic(f"Kuntur has no template {category.upper()}:{name}", place, hint))


def _fill(text: str, arguments: str) -> str:
    """Replace `$(1)`, `$(1:default)`, `$(1?)`, `$(2+)`, `$(2")`, `$(0)` and `$(0#)`."""
    pieces = split_arguments(arguments) if arguments.strip(BLANKS) else []
    closers = closing_parentheses(text)
    filled = []
    position = 0
    while found := _ARGUMENT.search(text, position):
        close = closers.get(found.start() + 2, found.end())
        number, form = int(found[1]), found[2]
        rest = pieces[max(number - 1, 0) :]
        value = ",".join(rest if form in ("+", '"') or not number else rest[:1]).strip(BLANKS)
        if form == "#":
            value = str(len(rest))
        elif form == "?":
            value = "1" if value else "0"
        value = value or _fill(text[found.end() : close], arguments)
        filled += [text[position : found.start()], _quoted(value) if form == '"' else value]
        position = close + 1
    return "".join([*filled, text[position:]])


def _quoted(text: str) -> str:
    """A ClassAd string, whether or not the writer of the argument put quotes around it."""
    if _STRING.fullmatch(text):
        return text
    if macro := re.fullmatch(r"\$\((\w+)\)", text):
        return f'"$STRING({macro[1]})"'
    return '"' + re.sub(r'(?<!\\)"', r'\\"', text) + '"'
