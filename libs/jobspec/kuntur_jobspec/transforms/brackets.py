"""Reads a transform in the older form: an ad with `set_Attr`, `copy_Attr` and the like."""

from collections.abc import Iterator

from kuntur_classad import ClassAd, Diagnostic, Expr, Place, Stored, unparse
from kuntur_config import Config
from kuntur_config.macros import Definition, Macros
from kuntur_config.references import escape
from kuntur_jobspec.transforms.edits import Rule, passed_over
from kuntur_jobspec.transforms.transform import Transform

# In the order in which they are carried out, wherever they stand in the ad.
_PREFIXES = {"copy_": "copy", "delete_": "delete", "set_": "set", "eval_set_": "evalset"}


def transform_from_ad(ad: ClassAd, *, name: str, place: Place | None, config: Config) -> Transform:
    """Also for each of the ads in JOB_ROUTER_ENTRIES. The ad's own `name` wins."""
    route = ad.project([key for key in ad if not key.lower().startswith(tuple(_PREFIXES))])
    requirements = route.pop("Requirements", None)
    warnings: list[Diagnostic] = []
    rules = list(_rules(ad, route, place, warnings))
    settings = {key.lower(): _text(value) for key, value in route.items()}

    def carried_out(macros: Macros) -> Iterator[Rule]:
        # To the transforms that follow, they are variables.
        macros.definitions.update({k: Definition(k, escape(v)) for k, v in settings.items()})
        return iter(rules)

    return Transform(
        ad.string("Name") or name,
        place,
        None if requirements is None else Expr(unparse(requirements)),
        ad.integer("TargetUniverse") or None,
        settings,
        tuple(warnings),
        config,
        carried_out,
        route,
        expressions=tuple((value, place) for value in ad.values() if isinstance(value, Expr)),
    )


def _rules(
    ad: ClassAd, route: ClassAd, place: Place | None, warnings: list[Diagnostic]
) -> Iterator[Rule]:
    for prefix, verb in _PREFIXES.items():
        for key in sorted((key for key in ad if key.lower().startswith(prefix)), key=str.lower):
            subject, stored = key[len(prefix) :], ad[key]
            if verb != "copy":
                scope = route if _speaks_of(stored, route) else None
                yield Rule(verb, subject, unparse(stored), place, old_syntax=False, route=scope)
            elif new_name := ad.string(key):
                yield Rule(verb, subject, new_name, place)
            else:
                problem = Diagnostic(f"{key} is not a string", place, "quote the new name")
                warnings.append(passed_over(problem))


def _speaks_of(stored: Stored, route: ClassAd) -> bool:
    if not isinstance(stored, Expr):
        return False
    references = stored.references()
    return any(name in route for name in references.my | references.unscoped)


def _text(stored: Stored) -> str:
    return stored if isinstance(stored, str) else unparse(stored)
