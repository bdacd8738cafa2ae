"""Makes and varies values of the wire's own types, as the builtins that JSON can hold."""

import base64
import contextlib
import re
from functools import cache

import msgspec
from msgspec import inspect as types

from kuntur_classad import AdTable, ClassAd
from kuntur_proto.wire import decode_any, encode
from tests.fuzz import odd
from tests.pool_fixture import ROOT

KNOWN = ["ann", "bob", "queue", "node", "slot1@node", "boot", "home", "boot.1", "boot.2", "source"]
"""Names that mean something to the cores under test."""
_DEEPEST = 7

type_of = cache(types.type_info)


def from_builtins(value, kinds):
    """What the addressee's decoder makes of it. Raises ValueError if that refuses it."""
    hook = lambda kind, plain: kind.from_plain(plain)  # noqa: E731
    try:
        return decode_any(
            encode(msgspec.convert(value, kinds, dec_hook=hook, str_keys=True)), kinds
        )
    except OverflowError as error:  # MessagePack has no such integer
        raise ValueError(error) from None


def to_builtins(message):
    plain = msgspec.to_builtins(message, enc_hook=lambda ad: ad.to_plain(), str_keys=True)
    return msgspec.json.decode(msgspec.json.encode(plain))


@cache
def attribute_names():
    """Every capitalised word that the services quote."""
    sources = [*ROOT.glob("services/**/*.py"), *ROOT.glob("proto/**/*.py")]
    words = (re.findall(r'"([A-Z]\w*[a-z]\w*)"', path.read_text()) for path in sources)
    return sorted(word for found in words for word in found)


def examples(kinds, rng, tries):
    """Those of the invented values that the decoder takes."""
    for _ in range(tries):
        with contextlib.suppress(ValueError):
            yield from_builtins(invent(type_of(kinds), rng), kinds)


def invent(kind, rng, depth=0):
    def inner(part):
        return invent(part, rng, depth + 1)

    count = 0 if depth > _DEEPEST else rng.choice([0, 1, 1, 1, 2, 3])
    match kind:
        case types.Metadata():
            return inner(kind.type)
        case types.UnionType():
            return inner(rng.choice(kind.types))
        case types.StructType() if not kind.array_like:
            given = [field for field in kind.fields if field.required or rng.random() < 0.5]
            tag = {kind.tag_field: kind.tag} if kind.tag_field else {}
            return tag | {field.encode_name: inner(field.type) for field in given}
        case types.StructType() | types.NamedTupleType() | types.TupleType():
            tag = [kind.tag] if getattr(kind, "tag_field", None) else []
            return tag + [inner(part) for part in _parts(kind)]
        case types.CollectionType():
            return [inner(kind.item_type) for _ in range(count)]
        case types.DictType():
            return {str(inner(kind.key_type)): inner(kind.value_type) for _ in range(count)}
        case types.CustomType() if kind.cls is ClassAd:
            return {_attribute(rng): _stored(rng) for _ in range(2 * count)}
        case types.CustomType() if kind.cls is AdTable:
            rows = [[rng.choice([None, _stored(rng)])] for _ in range(count)]
            shared = {"Cmd": "/bin/work", "Iwd": "/work"} | inner(type_of(ClassAd))
            return {"shared": shared, "columns": [_attribute(rng)], "rows": rows}
    return _scalar(kind, rng)


def vary(value, kind, rng):
    """The value, with one of its parts made anew."""
    match kind, value:
        case types.Metadata(), _:
            return vary(value, kind.type, rng)
        case types.UnionType(), dict() | list() if rng.random() < 0.95:
            tag = value.get("type") if isinstance(value, dict) else None
            tagged = [part for part in kind.types if tag and getattr(part, "tag", None) == tag]
            return vary(value, (tagged or kind.types)[0], rng)
        case types.StructType(fields=[_, *_]), dict():
            field = rng.choice(kind.fields)
            name = field.encode_name
            return value | {name: vary(value.get(name), field.type, rng)}
        case types.NamedTupleType() | types.TupleType() | types.CollectionType(), [_, *_]:
            at, parts = rng.randrange(len(value)), _parts(kind)
            if parts is None and rng.random() < 0.2:
                return [*value, rng.choice([value[at], invent(kind.item_type, rng)])]
            part = kind.item_type if parts is None else parts[at]
            return [*value[:at], vary(value[at], part, rng), *value[at + 1 :]]
        case types.DictType(), dict() if value and rng.random() < 0.8:
            key = rng.choice(list(value))
            return value | {key: vary(value[key], kind.value_type, rng)}
        case types.CustomType(), dict() if kind.cls is ClassAd:
            return _varied_ad(value, rng)
        case types.CustomType(), [str(names), list(values)] if rng.random() < 0.9:
            ad = _varied_ad(dict(zip(names.split("\n"), values, strict=False)), rng)
            return ["\n".join(map(str, ad)), list(ad.values())]
        case types.CustomType(), {"shared": shared} if rng.random() < 0.8:
            return value | {"shared": vary(shared, type_of(ClassAd), rng)}
    return invent(kind, rng)


def _varied_ad(ad, rng):
    """Most names mean nothing in any one ad, so often many are set, to the same value."""
    stored = _stored(rng)
    for _ in range(rng.choice([1, 3, 10, 30])):
        name = rng.choice(list(ad)) if ad and rng.random() < 0.1 else _attribute(rng)
        ad = {key: old for key, old in ad.items() if key.lower() != name.lower()}
        if rng.random() < 0.9:
            ad[name] = stored
    return ad


def _parts(kind):
    if isinstance(kind, types.CollectionType):
        return None
    return kind.item_types if isinstance(kind, types.TupleType) else [f.type for f in kind.fields]


def _scalar(kind, rng):
    match kind:
        case types.NoneType():
            return None
        case types.BoolType():
            return rng.random() < 0.5
        case types.IntType():
            return _within(kind, rng.choice([[0, 1, 1, 2, 3], [*odd.INTEGERS, 2**64 - 1]]), rng)
        case types.FloatType():
            return _within(kind, odd.REALS, rng)
        case types.StrType():
            word = rng.choice(KNOWN) if rng.random() < 0.4 else _valid(odd.text(rng))
            return word[: kind.max_length].ljust(kind.min_length or 0, "k")
        case types.BytesType():
            data = odd.text(rng).encode(errors="surrogateescape")[: kind.max_length]
            return base64.b64encode(data.ljust(kind.min_length or 0)).decode()
        case types.EnumType():
            return rng.choice(list(kind.cls)).value
        case types.LiteralType():
            return rng.choice(kind.values)
        case types.AnyType() | types.CustomType():
            return rng.choice(KNOWN)
    raise NotImplementedError(kind)


def _within(kind, numbers, rng):
    bounds = [bound for bound in (kind.ge, kind.le) if bound is not None]
    return rng.choice(
        [
            n
            for n in [*numbers, *bounds[: rng.choice([0, 2])]]
            if (kind.ge is None or n >= kind.ge)
            and (kind.gt is None or n > kind.gt)
            and (kind.le is None or n <= kind.le)
            and (kind.lt is None or n < kind.lt)
        ]
    )


def _attribute(rng):
    return rng.choice(attribute_names() if rng.random() < 0.99 else odd.STRINGS)


def _stored(rng):
    if rng.random() < 0.3:
        return [_valid(odd.expression(rng))]
    return rng.choice(rng.choice([odd.INTEGERS, odd.REALS, odd.STRINGS, [True, False, *KNOWN]]))


def _valid(text):
    return text.encode(errors="replace").decode()
