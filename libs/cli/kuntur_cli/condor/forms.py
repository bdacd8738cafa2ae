"""The forms in which all of HTCondor's listings print ads: -af, -format, -long, -json, -xml."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import kuntur_classad as classad
from kuntur.projecting import Fetch, fetch_to_evaluate
from kuntur_classad import ClassAd, Diagnostic, Place
from kuntur_classad.values import fold_case
from kuntur_cli.arguments import UsageError
from kuntur_cli.cells import for_each, values_of
from kuntur_cli.condor.options import Given, Line, Option, lacking
from kuntur_cli.condor.printf import Source, compile_format, plain, quoted
from kuntur_cli.output import emit

FORM_OPTIONS = (
    Option(
        "af|auto[format]:jlhVr,tng EXPR...",
        "these values; j id, l labels, h headings, V quoted, r raw, "
        "and between them , commas, t tabs, n newlines, g gaps between ads",
    ),
    Option("f[ormat] FORMAT EXPR", "this value, as printf would print it"),
    Option("l[ong]:FORM", "whole ads; FORM is long, json, jsonl, xml or new"),
    Option("js[on]", "whole ads, as a JSON array"),
    Option("jsonl", "whole ads, as a JSON object a line"),
    Option("x[ml]", "whole ads, as XML"),
    Option("at[tributes] A,B", "only these attributes of whole ads"),
    lacking("pr[int-format]", "name the columns with -af or -format"),
    lacking("aaf", "name all the columns with -af:h"),
)

_WHOLE = ("long", "json", "jsonl", "xml")


class _Field(NamedTuple):
    source: Source
    show: Callable[[ClassAd], str]
    heading: str | None = None
    is_bare: bool = False
    """It shows the value, and nothing else."""


def constraint_of(line: Line) -> str | None:
    """Each is parsed alone, so that an error points into what was typed."""
    constraints = line.values("constraint")
    place = Place("-constraint")
    texts = [classad.parse_expr(text, old_syntax=True, place=place).text for text in constraints]
    return texts[0] if len(texts) == 1 else " && ".join(f"({text})" for text in texts) or None


def has_form(line: Line) -> bool:
    return line.has("autoformat", "format", *_WHOLE)


async def print_form(
    line: Line, fetch: Fetch, *, empty_json: str = "", measured: bool = True
) -> bool:
    """False, with nothing fetched, if the line asks for none.

    Commands differ in what -json prints for no ads, and in whether columns are `measured` before
    their headings are printed.
    """
    if not has_form(line):
        return False
    fields = list(_fields(line))
    names = _names(fields)
    if line.has(*_WHOLE):
        form = _whole_form(line)
        chosen = " ".join(line.values("attributes")).replace(",", " ").split()
        ads = await fetch([*chosen, *(names or ())] or None)
        text = _whole(ads, form) if ads or form != "json" else empty_json
    else:
        ads = await (fetch(None) if names is None else fetch_to_evaluate(fetch, names or ["Name"]))
        text = "".join(_rows(line, fields, ads, measured))
    emit(text, exact=True)
    return True


def _names(fields: Sequence[_Field]) -> list[str] | None:
    """The attributes that the fields need, or None if only evaluating them tells."""
    names = []
    for field in fields:
        if field.source.expr is None:
            names.append(field.source.text)
        elif (found := field.source.expr.references()).dynamic:
            return None
        else:
            names += found.my | found.unscoped
    return names


def _whole_form(line: Line) -> str:
    *_, last = (given for given in line if given.name in _WHOLE)
    others = [given.name for given in line if given.name in _WHOLE[1:]]
    form = last.modifiers or (others[-1] if others else "long")
    if form not in (*_WHOLE, "new", "auto"):
        hint = "the forms are long, json, jsonl, xml and new"
        raise UsageError(Diagnostic(f"-long has no form '{form}'", hint=hint))
    return form


def _whole(ads: Sequence[ClassAd], form: str) -> str:
    if form in ("long", "auto"):
        return classad.format_ads(ads, "long")
    ads = [ClassAd(dict(sorted(ad.items(), key=lambda item: fold_case(item[0])))) for ad in ads]
    if form == "new":
        return "{\n" + "\n,\n".join(map(classad.unparse, ads)) + "\n}\n" if ads else ""
    if form == "jsonl":
        return "".join(
            re.sub("\n *", "", classad.format_ads([ad], "json"))[1:-1] + "\n" for ad in ads
        )
    return classad.format_ads(ads, "json" if form == "json" else "xml")


def _fields(line: Line) -> Iterator[_Field]:
    has_headings = False
    for given in line:
        if given.name == "format":
            source = Source(given.values[1])
            yield _Field(source, compile_format(given.values[0], source))
        elif given.name == "autoformat":
            has_headings |= "h" in given.modifiers
            yield from _automatic(given, has_headings)


def _automatic(given: Given, has_headings: bool) -> Iterator[_Field]:
    is_labelled = "l" in given.modifiers and not has_headings
    if "j" in given.modifiers:
        form = "{:4}.{:<3}" if has_headings else "ID = {}.{}" if is_labelled else "{}.{}"
        yield _Field(
            Source("{ClusterId, ProcId}"),
            lambda ad: form.format(ad.integer("ClusterId"), ad.integer("ProcId")),
            " ID     " if has_headings else None,
        )
    for text in given.values:
        source = Source(text)
        show = partial(_shown, source, given.modifiers, f"{text} = " if is_labelled else "")
        yield _Field(source, show, text if has_headings else None, is_bare=not is_labelled)


def _shown(source: Source, modifiers: str, label: str, ad: ClassAd) -> str:
    if "r" in modifiers or "o" in modifiers:
        return label + source.raw(ad)
    return label + (quoted if "V" in modifiers else plain)(source.value(ad))


def _rows(
    line: Line, fields: Sequence[_Field], ads: Sequence[ClassAd], measured: bool
) -> Iterator[str]:
    start, between, end = _separators(line)
    columns = [_column(field, ads) for field in fields]
    rows: Iterable[Sequence[str]] = zip(*columns, strict=True) if columns else [()] * len(ads)
    if any(field.heading for field in fields):
        rows = _under_headings(fields, ads if measured else (), rows)
    return (start + between.join(row) + end for row in rows)


def _column(field: _Field, ads: Sequence[ClassAd]) -> list[str]:
    if field.source.expr is not None:
        return list(map(field.show, ads))
    name = field.source.text
    return values_of(ads, name, field.show) if field.is_bare else for_each(ads, [name], field.show)


def _separators(line: Line) -> tuple[str, str, str]:
    """Before a row, between its values, and after it. The last -af decides."""
    modifiers = [given.modifiers for given in line if given.name == "autoformat"]
    if not modifiers:
        return "", "", ""
    suffix, prefix = "", " "
    for letter in modifiers[-1]:
        suffix = {",": ",", "n": "\n"}.get(letter, suffix)
        prefix = {"t": "\t", "g": ""}.get(letter, prefix)
    return "\n" * ("g" in modifiers[-1]), suffix + prefix, "\n"


def _under_headings(
    fields: Sequence[_Field], ads: Sequence[ClassAd], rows: Iterable[Sequence[str]]
) -> list[list[str]]:
    """HTCondor measures strings and numbers beforehand; other values widen the rows from theirs."""
    headings = [field.heading or "" for field in fields]
    widths = [
        max([len(heading), *(_width(field.source, ad) for ad in ads)]) if heading else 0
        for field, heading in zip(fields, headings, strict=True)
    ]
    padded = []
    for row in [headings, *rows]:
        padded.append([cell.ljust(width) for cell, width in zip(row, widths, strict=True)])
        widths = [
            len(cell) if heading else 0 for cell, heading in zip(padded[-1], headings, strict=True)
        ]
    return padded


def _width(source: Source, ad: ClassAd) -> int:
    value = source.value(ad)
    if type(value) is float:
        return len(f"{value:.15E}" if value else "0.0")
    return len(str(value)) if type(value) in (int, str) else 0
