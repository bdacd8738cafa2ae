"""Random expressions over every operator and function. In a pool, two blanks part items."""

from kuntur_classad.syntax import PRECEDENCE

MY = """[i = 7; r = 2.5; s = "Linux"; b = true; u = undefined; bad = 1/0; both = "mine";
    l = {1, i + 1, 2.5}; names = {"ann", "Bob"}; n = [i = 10; c = i + 1; up = r; t = TARGET.k];
    via = TARGET.k + i; bare = k; loop = TARGET.loop; g0 = [cap = 7.5]; g1 = [cap = 8.6; k = 1];
    gpus = {g0, g1}; want = cap > 8; text = "i * 2"; 'a b' = 3]"""
TARGET = """[k = 20; both = "theirs"; back = TARGET.i; own = both; mine = MY.k; loop = TARGET.loop;
    far = i; m = [z = k]; pair = {k, 2}]"""


def _listed(text):
    return [item.strip() for line in text.splitlines() for item in line.split("  ") if item.strip()]


NAMES = _listed("""
    i  r  s  b  u  bad  both  l  names  via  bare  loop  k  back  own  mine  far  nothing  'a b'
    MY.i  my.K  TARGET.k  target.I  TARGET.back  TARGET.own  TARGET.far  TARGET.m.z  other.k
    n.c  n.up  n.t  n.r  n.k  n["c"]  n["r"]  MY["s"]  TARGET["K"]  gpus.cap  l[1]  self.i
    TARGET.TARGET.i  TARGET.pair[0]  [i = 1; j = i + r].j  [j = k].j  [j = parent.i].j
""")
INTEGERS = _listed("0  1  2  3  -1  -2  5  10  63  64  -7  255  3600  90061  1700000000  i  k")
EXTREMES = _listed("9223372036854775807  -9223372036854775808  4294967296  1e308  -1e308")
REALS = _listed("0.0  -0.0  0.5  1.5  2.5  -2.5  -0.5  1e3  1e-9  3.999  100000.25  r")
NOT_FINITE = _listed('real("INF")  real("-INF")  real("NaN")')
STRINGS = _listed(r"""
    ""  " "  "a"  "A"  "abc"  "ABC"  "abd"  "Linux"  "linux"  "é"  "É"  "naïve ☃"  "true"  "FALSE"
    "0"  "12"  " 12 "  "-3.7"  "1e2"  "12abc"  "0x1F"  "inf"  ".5"  "+4"  "a\"b"  "a\\b"  "a\tb\n"
    "it's"  "ann@host"  "slot1@a@b"  "@"  "_"  "\351"  s  both
""")
STRING_LISTS = _listed(r"""
    ""  ","  " "  "a"  "A"  "a,b"  "b, a"  "a b\tc"  " a , B ,,c, "  "a;b;;c"  "a:b c"  "1,2,3"
    "4 5, 6"  "1,2.5"  "-1,,7,"  "1x,2"  "2;3"  " 2 : 8 "  "a, ,b"  "a\nb"  "é,b"  ",,a"  "1e2,1"
""")
DELIMITERS = _listed(r'""  ","  ";"  " "  ":"  ",;"  ", "  "b"  "\t"')
VERSIONS = _listed("""
    ""  "1"  "1.0"  "1.10"  "1.9"  "1.09"  "1.010"  "1.00"  "9.0.17"  "10.0.0"  "10.0"  "000"  "00"
    "01"  "0"  "09"  "1a"  "1b2"  "1b10"  "v2"  "1.0-rc1"  "é"  10  9  1.5
""")
PATTERNS = _listed(r"""
    ""  "a"  "^a"  "c$"  "(a)(b)?"  "(x)?(b)"  "[a-c]+"  "\\d+"  "b*"  "."  "("  "a b"  "^b"  "a.b"
    "(?i)LINUX"  "\\bb"  "(?<=a)b"  "(\\w)\\1"  "[[:upper:]]"  "a++"  "\\x{61}"  "\\x9"  "^.{2}$"
    "\\Qa\\E"  "(?<n>b)|c"  "a|"  "\\Ab"  "a\\Kb"  "\\h"  "b\\z"  "[z-a]"  "*"  "\\p{L}"  "é"
""")
TEMPLATES = _listed(r'""  "x"  "\\0"  "<\\1>"  "\\2\\1"  "\\9"  "\\\\1"  "$1"  "a\\"  "\\n"')
OPTIONS = _listed('""  "i"  "I"  "m"  "s"  "x"  "f"  "g"  "fg"  "gi"  "F"  "G"  "M"  "S"  "X"  "q"')
ARGUMENTS = _listed(r"""
    ""  " "  "a b"  " a\tb "  "'a b' c"  "a'b c'd"  "'it''s'"  "''"  "'' ''"  "'open"  "\"q\""
    "a\\ b"  "a\nb"  "''''"
""")
ENVIRONMENTS = _listed(r"""
    ""  "A=1"  "A=1;B=2"  "B=2 A=1"  "A=x y;b=2"  "A='x y' C="  "A=1 A=2"  "A"  "=1"  "A=it's"
    "A=1|B=2"  ";A=1;;"  "|A=1|B=2"  "A==1"  " A=1; B=2"  "A=\"q\""  "a=1 B=2 _=3"  "A=1\nB=2"
""")
LAYOUTS = _listed("""
    ""  "%Y-%m-%d"  "%H:%M:%S"  "%a %b %e"  "%A %B %j"  "%y%%"  "%I %p"  "%F %T"  "%U %w %W"  "%c"
    "%x %X"  "%s"  "%z"  "%Z"  "%q"  "é %D"  "%G-%V-%u"
""")
TIMES = _listed("""
    absTime(0)  absTime(1700000000)  absTime(1700000000, 3600)  absTime(951825600, -18000)
    absTime("2024-02-29T23:59:58+05:30")  absTime("2024-01-02 03:04:05Z")  absTime("20240102")
    relTime(0)  relTime(59)  relTime(90)  relTime(-3661)  relTime(183845)  relTime(1.5)
    relTime("1:02:03")  relTime("2d 3h")  relTime("-1+00:00:01.25")  relTime("2:30")
""")
LISTS = _listed("""
    {}  {1}  {3, 1, 2}  {1, 2.5}  {true}  {true, 5}  {undefined}  {1, undefined, 4}  {1, error}
    {"a", "B"}  {"", "a b", "it's"}  {1, "2"}  {{1}, 2}  {1 + 1, -i}  {4, 8, 16.0}  {undefined, "a"}
    l  names  split("a b")  {relTime(90)}  {true, false}  {undefined, true}  {0.5, true}
""")
ADS = _listed('[]  [a = 1]  [bb = "x"; A = 1 + 2]  n  g0  [Year = 2024; Month = 2; Day = 29]')
AD_LISTS = _listed("{}  gpus  {g0}  {[cap = 9], [i = 0]}  {1, g1}  {undefined, g1}  {[]}")
IN_CONTEXT = _listed(
    "cap + 0  want  MY.want  cap > 8  k + 0  i + 0  TARGET.k + 0  MY.cap + 0  i  true"
)
SPECIAL = _listed("undefined  error  true  false")
NUMBERS = INTEGERS + REALS
ANY = [NAMES, INTEGERS, REALS, STRINGS, SPECIAL, SPECIAL, TIMES, LISTS, ADS]
WIDE = NUMBERS + EXTREMES + NOT_FINITE + STRINGS

# For each function, where its arguments usually come from.
SIGNATURES = {
    name: pools
    for names, pools in {
        "isUndefined isError isBoolean isInteger isReal isString isList isClassAd isAbsTime "
        "isRelTime debug": [NAMES],
        "int real bool string floor ceil ceiling round": [WIDE],
        "ifThenElse": [SPECIAL + NUMBERS, NAMES, NAMES],
        "eval": [['"i + k"', "text", '"1 +"', '"{1, i}"', '"eval(text)"', '"TARGET.own"']],
        "unparse": [["i", "s", "via", "want", "r", "nothing", "MY.i", "k", "bad"]],
        "unresolved": [["i", "via", "want", "bare", "nothing", "MY.via"], ['"^K"', '"x"', '"("']],
        "evalInEachContext countMatches": [IN_CONTEXT, AD_LISTS],
        "pow": [NUMBERS, NUMBERS],
        "quantize": [NUMBERS, NUMBERS + LISTS],
        "strcat join": [STRINGS, STRINGS + LISTS, STRINGS, NUMBERS],
        "toLower toUpper size splitUserName splitSlotName": [STRINGS],
        "substr": [STRINGS, INTEGERS, INTEGERS],
        "strcmp stricmp": [STRINGS, STRINGS],
        "versioncmp versionLT versionLE versionEQ versionGE versionGT": [VERSIONS] * 2,
        "version_in_range": [VERSIONS] * 3,
        "member identicalMember": [NUMBERS + STRINGS, LISTS],
        "sum avg min max": [LISTS],
        "anyCompare allCompare": [
            _listed('"<"  "<="  "=="  "!="  ">"  ">="  "is"  "isnt"  "IS"  "=?="  "=!="'),
            LISTS,
            [*NUMBERS, '"a"'],
        ],
        "absTime relTime": [NUMBERS, ["0", "3600", "-19800", "60.0", "relTime(120)"]],
        "getYear getMonth getDayOfYear getDayOfMonth getDayOfWeek getDays getHours getMinutes "
        "getSeconds splitTime": [TIMES],
        "formatTime": [TIMES + INTEGERS, LAYOUTS],
        "interval": [NUMBERS],
        "stringListSize stringListSum stringListAvg stringListMin stringListMax split": [
            STRING_LISTS,
            DELIMITERS,
        ],
        "stringListMember stringListIMember stringListSubsetMatch stringListISubsetMatch "
        "stringListsIntersect": [STRING_LISTS, STRING_LISTS, DELIMITERS],
        "regexp": [PATTERNS, STRINGS + STRING_LISTS, OPTIONS],
        "regexpMember": [PATTERNS, LISTS, OPTIONS],
        "stringList_regexpMember": [PATTERNS, STRING_LISTS, DELIMITERS, OPTIONS],
        "regexps replace replaceAll": [PATTERNS, STRINGS + STRING_LISTS, TEMPLATES, OPTIONS],
        "argsToList": [ARGUMENTS, ["1", "2"]],
        "listToArgs": [LISTS, ["1", "2"]],
        "envV1ToV2": [ENVIRONMENTS],
        "mergeEnvironment": [ENVIRONMENTS] * 3,
        "userMap": [STRINGS] * 4,
        "userHome": [STRINGS] * 2,
    }.items()
    for name in names.split()
}
# These have no one right answer to compare.
UNREPEATABLE = ("time", "currentTime", "dayTime", "timeZoneOffset", "random")


def call(rng):
    """A call that is mostly well typed, and sometimes not."""
    name = rng.choice(list(SIGNATURES))
    pools = SIGNATURES[name]
    count = max(1, len(pools) + rng.choice([0, 0, 0, 0, 0, 0, -1, -1, -2, 1]))
    pools = [*pools, STRINGS][:count]
    arguments = [rng.choice(pool if rng.random() < 0.8 else rng.choice(ANY)) for pool in pools]
    if not comparable(name, arguments):
        return call(rng)
    return f"{name}({', '.join(arguments)})"


def comparable(name, arguments):
    """False for the calls in which HTCondor crashes, or differs as the manual says."""
    match name, arguments:
        case "countMatches" | "evalInEachContext", [first, ads, *_]:
            return not ads.startswith("split") and first in IN_CONTEXT
        case "userHome", [_, _, _]:
            return False
        case "unresolved", [_, pattern] if not pattern.startswith('"'):
            return False
        case "unparse" | "unresolved", [first, *_]:
            return first in SIGNATURES[name][0] + SPECIAL + STRINGS
        case "pow", [base, exponent]:
            return base in ("0", "1", "2") or base in REALS or exponent in REALS
        case "formatTime", [first, *_]:
            return first not in ADS[:-1]
        case "interval", [first]:
            return first != '"inf"'
        case "stringListMax", [first, *_]:
            return "-" not in first
        case "absTime" | "relTime", [first, *rest]:
            offsets = [*SIGNATURES[name][1], *SPECIAL, *STRINGS]
            strings = [*STRINGS, "own", 'MY["s"]', "TARGET.own"]
            return first not in strings and all(offset in offsets for offset in rest)
    return True


def expression(rng, depth=2):
    """Operators over calls and values, with parentheses only now and then."""
    if depth == 0 or rng.random() < 0.15:
        pool = rng.choice([*ANY, INTEGERS, INTEGERS, REALS, EXTREMES, NOT_FINITE, None])
        return rng.choice(pool) if pool else call(rng)
    a, b, c = (expression(rng, depth - 1) for _ in range(3))
    binary = f"{a} {rng.choice([*PRECEDENCE, 'is', 'isnt'])} {b}"
    unary = f"{rng.choice('-+!~')} {a}"
    others = [f"{a} ? {b} : {c}", f"({a}) ?: ({b})", f"{{{a}, {b}}}[{rng.randint(0, 2)}]"]
    text = rng.choice([binary] * 10 + [unary] * 2 + others)
    return f"({text})" if rng.random() < 0.5 else text
