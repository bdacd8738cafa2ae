"""What needs no daemon is run in both Kuntur's bindings and HTCondor's, and must agree."""

import copy
import datetime
import enum
import pickle
from collections.abc import Mapping

import classad2
import htcondor2
import pytest

from kuntur import htcondor

AD = (
    '[b = 1; Aa = "x\\ty"; l = {1, b + 1, {2}, [z = b]}; n = [x = b; y = 2]; e = b + Other * 2;'
    ' r = 1.5; u = undefined; er = error; t = absTime("2020-01-01T00:00:00+01:00"); neg = -1;'
    " p = (1); m = x =?= 2; yes = true; Requirements = TARGET.Size > b; none = {}]"
)
CASES = r"""
repr(ad), str(ad), ad.printOld(), list(ad), len(ad), dict(ad)
[ad.eval(name) for name in ad if name != "l"], [ad.lookup(name) for name in ad]
"AA" in ad, "nope" in ad, ad.get("B"), ad.get("nope", 7), ad.pop("b"), "b" in ad
ad["nope"]
ad[1]
ad.eval("nope")
ad.lookup("nope")
ad.__delitem__("nope")
ad.setdefault("b", 2), ad.setdefault("c", 3), ad.update({"B": E("c + 1")}), ad.eval("b"), list(ad)
ad == A(repr(ad)), ad == A(), ad == dict(ad), A({"a": 1}) == A({"A": 1}), bool(A())
pickle.loads(pickle.dumps(ad)) == ad, copy.deepcopy(ad) == ad
A({"a": None, "b": b"x", "c": (1, 2.5), "d": c.Value.Error, "e": {"f": [True, {"g": "h"}]}})
A({"t": datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)})["t"], A({"e": E("1")})["e"]
A({"s": "1 + 1", "e": E("1 + 1"), "n": A({"a": 1}), "u": "é\n"})
A({"a": 1, "b": "x", "c": [1, 2], "d": E("a + 1")}).printJson()
A("a = 1")
A("")
A("[a = ]")
A(5)
str(A()), repr(A()), A().printOld()
ad.matches(A("[Requirements = TARGET.b == 1]")), ad.matches(A()), A({"Size": 2}).matches(ad)
ad.symmetricMatch(A("[Size = 2; Requirements = true]")), ad.symmetricMatch(A({"Size": 2}))
ad.matches({})
ad.externalRefs(E("e + Foo + TARGET.x + MY.b + MY.q")), ad.internalRefs(E("e + Foo + MY.b"))
ad.flatten(E("b + b")), ad.flatten(E("strcat(b, Foo)")), ad.flatten(E("Foo > b + 1"))
E("b + 1").eval(ad), E("b + 1").eval(), ad["e"].eval(), E("b + TARGET.b").eval(ad, A({"b": 5}))
E("b + 1").simplify(ad), E("q").simplify(), E("1 / 0").eval(), E("relTime(5)").eval()
E('split("a b")').eval(), E("[a = 1]").eval(), E("2.0 * 3").eval(), E("n.y").eval(ad)
E("1").eval({})
[str(E(text)) for text in ("{1, 2}", "[a = 1]", "a ? b : c", "!a && f(1, 2)", "{}", "(a + 1) * 2")]
[repr(E(text)) for text in ("1.5 + -x", '"a"', "a =!= b", "MY.x[0]", "a ?: b")]
E(), E(5), E(True), E(E("a")), E("a+1") == E("a + 1"), E("1") == 1, bool(E("false"))
E("1 +")
c.quote('a"b\\c\n é'), c.unquote('"a\\"b\\n"'), c.unquote(c.quote("é"))
c.unquote("a")
list(c.parseAds('a = 1\nb = "x"\n\nc = 2\n')), list(c.parseAds("[a = 1][b = 2]"))
c.parseOne("[a = 1][b = 2]"), c.parseOne("a = 1\n\nb = a\n", c.Parser.Old), c.parseOne("")
c.parseNext("[a = 1][b = 2]"), list(c.parseAds(""))
str(S({"executable": "x", "+Foo": "1", "b": True, "n": 2})), len(S()), str(S()), repr(S(a="1"))
dict(S("a = 1\nb = $(a) x\nb = $(b) y\n+Q = 2\nif defined a\nc = 3\nendif\nqueue 3"))
S({"+F": "1"})["MY.f"], S({"a": ""})["A"], "a" in S(a="1"), S().get("a")
S()["a"]
S({"queue": "1"})
S({"a": [1]})
S({1: "a"})
S("a b c")
S(5)
[S(text).getQArgs() for text in ("queue 3 x in (a,b)", "a = 1", "queue", "queue x from (\n1\n)")]
S(queue="queue 4").getQArgs(), str(S("a = 1\nqueue 2", queue="5"))
list(S("queue 3 x in (a,b)").itemdata()), list(S("queue in (a,b)").itemdata())
S("queue 2").itemdata(), list(S("queue x,y from (\n1 2\n3 4 5\n)").itemdata())
list(S().itemdata("n in (1, 2)"))
S({"a": "$(b)/$(Cluster).$(Process)", "b": "1"}).expand("a")
S().expand("a")
S().getSubmitMethod(), S().setSubmitMethod(100)
S().setSubmitMethod(5)
h.JobEventLog("/no/such/log")
""".strip().splitlines()


def plain(value):
    """With the names of its types, which are the same in both."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return type(value).__name__, [(key, plain(value[key])) for key in sorted(value)]
    return type(value).__name__, repr(value)


def outcome(case, h, c):
    names = {"h": h, "c": c, "A": c.ClassAd, "E": c.ExprTree, "S": h.Submit, "ad": c.ClassAd(AD)}
    try:
        return plain(eval(case, {"copy": copy, "datetime": datetime, "pickle": pickle, **names}))
    except (c.ClassAdException, h.HTCondorException, KeyError, TypeError, ValueError) as error:
        return error


@pytest.mark.parametrize("case", CASES)
def test_outcome_is_htcondors(case):
    ours, theirs = outcome(case, htcondor, htcondor.classad), outcome(case, htcondor2, classad2)
    if isinstance(theirs, Exception):
        assert type(theirs).__name__ in [kind.__name__ for kind in type(ours).__mro__]
    else:
        assert ours == theirs


@pytest.mark.parametrize(("ours", "theirs"), [(htcondor, htcondor2), (htcondor.classad, classad2)])
def test_enumerations_have_htcondors_numbers(ours, theirs):
    kinds = [name for name in ours.__all__ if isinstance(getattr(ours, name), enum.EnumType)]
    assert kinds
    for name in kinds:
        real = getattr(theirs, name).__members__
        assert getattr(ours, name).__members__ == {n: real[n] for n in real if n[:3] != "EP_"}


@pytest.mark.parametrize("text", ['\na = 1\nb = {"]"}\n\n\nc = 2\n', '[a = 1; b = {"]"}]\n[c = 2]'])
def test_file_is_read_one_ad_at_a_time(tmp_path, text):
    (tmp_path / "ads").write_text(text)
    with (tmp_path / "ads").open() as file:
        ads = [htcondor.classad.parseNext(file) for _ in range(3)]
    assert [ad and dict(ad) for ad in ads] == [{"a": 1, "b": ["]"]}, {"c": 2}, None]
