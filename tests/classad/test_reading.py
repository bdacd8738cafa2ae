"""Files of ads, and the errors that bad text gets."""

from pathlib import Path

import pytest

from kuntur_classad import ClassAd, Expr, InputError, Place, format_ads, parse_ads, parse_expr
from kuntur_classad.printer import CONVERSION
from kuntur_classad.text import to_tree

FIELD = Path(__file__).parents[3] / "shared" / "field" / "ads"


def refusal(read, *arguments, **options):
    with pytest.raises(InputError) as caught:
        read(*arguments, **options)
    return caught.value.diagnostic


@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        ("OpSys == \u201cLINUX\u201d", 1, 10, "smart quote"),
        ('OpSys == "LINUX\u201d', 1, 10, "smart quote"),
        ("a &&\n  b\u00a0> 1", 2, 4, "non-breaking space"),
        ("a \u2013 1", 1, 3, "en dash"),
        ("a\u200b", 1, 2, "zero width space"),
        ('Arch = "X"', 1, 6, "write '=='"),
        ("a AND b", 1, 3, "write '&&'"),
        ("Memory > 2GB", 1, 10, "without a unit"),
        ("007", 1, 1, "cannot start with 0"),
        ("9" * 5000, 1, 1, "64 bits"),
        ("9223372036854775808", 1, 1, "64 bits"),
        ("(a ||\n b\n", 2, 3, "expected ')'"),
        ("", 1, 1, "expected a value"),
    ],
)
def test_errors_name_the_place_and_the_cause(text, line, column, words):
    problem = refusal(parse_expr, text)
    assert (problem.place.line, problem.place.column) == (line, column)
    assert words in str(problem)


def test_an_error_points_into_the_line_of_the_file():
    place = Place("job.sub", 4, 8, line_text="rank = a +* b")
    assert str(refusal(parse_expr, "a +* b", place=place)).splitlines() == [
        "job.sub:4: error: expected a value, but found '*'",
        "    rank = a +* b",
        "              ^",
    ]


def test_an_error_in_expanded_text_shows_that_text():
    place = Place("job.sub", 4, 8, line_text="rank = $(R)")
    found = refusal(parse_expr, "a +* b", place=place).place
    assert (found.line, found.column, found.line_text) == (4, 4, "a +* b")


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("A = 1\n\nB = 1 2\n", 3, "found '2'"),
        ("A = 1\nB\n", 2, "Name = value"),
        ("A\u00a0= 1\n", 1, "non-breaking space"),
        ("[A = 1;\n B 2]", 2, "'=' after 'B'"),
        ("['' = 1]", 1, "not empty"),
        ('{"A": 1,\n"B": "\\/Expr(1 +)\\/"}', 2, "expected a value"),
        ('{"A": 1,\n\u201cB\u201d: 2}', 2, "smart quote"),
        ('[{"A": 1},\n 5]', 2, "start an ad"),
        ('[{"A": 1}\n', 1, "the text ends"),
        ('{"A":\n' + "9" * 5000 + "}", 2, "64 bits"),
        ('<c>\n<a n="A"><i>x</i></a></c>', 2, "not a number"),
        ('<c>\n<a n="A"><e>1 +</e></a></c>', 2, "expected a value"),
        ("<c>\n<a></c>", 2, "not XML"),
        ('<!DOCTYPE c [\n<!ENTITY a "b">]><c/>', 2, "entities"),
    ],
)
def test_a_bad_file_is_refused_at_its_line(text, line, words):
    problem = refusal(parse_ads, text, source="pool.ads")
    assert str(problem).startswith(f"pool.ads:{line}: error:")
    assert words in str(problem)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff-- Schedd: ap : <192.0.2.1>\r\nA = 1;\r\n*** Offset = 0\r\nA = {B}\r\n",
        "// two ads\n{ [A = 1], [A = {B}] }",
        '// saved\n{"A": 1, /* more to come */} {"A": ["\\/Expr(B)\\/"]}',
        '<classads><c><a n="A"><i>1</i></a></c><c><a n="A"><l><e>B</e></l></a></c></classads>',
    ],
)
def test_each_form_is_recognised(text):
    assert parse_ads(text) == [ClassAd({"A": 1}), ClassAd({"A": Expr("{ B }")})]


def test_json_is_laid_out_as_condor_q_prints_it():
    ads = [ClassAd({"b": "/x", "A": Expr('B == "x"')}), ClassAd({"A": 1})]
    expected = '[\n{\n  "A": "\\/Expr(B == \\"x\\")\\/",\n  "b": "/x"\n}\n,\n{\n  "A": 1\n}\n]\n'
    assert format_ads(ads, "json") == expected


def test_a_line_break_in_a_string_cannot_add_an_attribute():
    [ad] = parse_ads(format_ads([ClassAd({"Note": 'x"\nOwner = "root'})], "long"))
    assert list(ad) == ["Note"]


@pytest.mark.skipif(not FIELD.is_dir(), reason="other sites' files are not here")
def test_files_from_other_sites_read_as_in_htcondor():
    classad2 = pytest.importorskip("classad2")
    files = list(FIELD.iterdir())
    assert files
    for path in files:
        text = path.read_text()
        kind = classad2.ParserType.XML if path.suffix == ".xml" else classad2.ParserType.Old
        expected = [{k: repr(ad.lookup(k)) for k in ad} for ad in classad2.parseAds(text, kind)]
        actual = [{k: CONVERSION.text(to_tree(v)) for k, v in ad.items()} for ad in parse_ads(text)]
        assert actual == expected, path.name
        assert actual
