"""Files of site ads, and what is wrong with each, with the line that it stands on."""

import re
from typing import NamedTuple

from kuntur_classad import ClassAd, Diagnostic, InputError, Place, parse_ads
from kuntur_config.spelling import near_miss
from kuntur_jobspec.grid import resource_fault
from kuntur_proto.site_checks import KNOWN_ATTRIBUTES, Finding, check_site_ad

_KNOWN = frozenset(map(str.lower, KNOWN_ATTRIBUTES))
_ASSIGNED = re.compile(r"""(?:^|[\[{;,])[ \t]*+["']?([A-Za-z_]\w*+)["']?[ \t]*+[=:]""", re.M)


class CheckedAd(NamedTuple):
    ad: ClassAd
    findings: list[Diagnostic]

    @property
    def is_sound(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)


def read_site_ads(text: str, source: str) -> list[CheckedAd]:
    ads = parse_ads(text, source=source)
    if not ads:
        hint = "docs/sites.md shows one, and 'kuntur site advertise --print' writes one"
        raise InputError(Diagnostic("there is no ad in it", Place(source), hint))
    checked = []
    for number, (ad, places) in enumerate(zip(ads, _places(text, source, ads), strict=True), 1):
        whole = Place(source if len(ads) == 1 else f"{source}, ad {number}")
        findings = diagnostics(ad, places, whole)
        if "Name" not in ad and len(ads) > 1:
            hint = "a blank line ends an ad, so take out any that stands inside one"
            findings = [Diagnostic(findings[0].message, findings[0].place, hint)]
        checked.append(CheckedAd(ad, findings))
    return checked


def diagnostics(ad: ClassAd, places: dict[str, Place], whole: Place | None) -> list[Diagnostic]:
    findings = check_site_ad(ad)
    if (resource := ad.string("GridResource")) and (fault := resource_fault(resource)):
        message = f"{fault.message}, so jobs that use this GridResource are held"
        findings.append(Finding("warning", "GridResource", message, fault.hint))
    meant = {near_miss(name, KNOWN_ATTRIBUTES): name for name in ad if name.lower() not in _KNOWN}
    found = []
    for finding in findings:
        attribute, hint = finding.attribute, finding.hint
        if finding.missing and attribute in meant:
            attribute, hint = meant[attribute], f"did you mean '{attribute}'?"
        place = places.get(attribute.lower(), whole)
        found.append(Diagnostic(finding.message, place, hint, finding.severity))
    return found


def _places(text: str, source: str, ads: list[ClassAd]) -> list[dict[str, Place]]:
    """Only for a name that is assigned once in each ad that has it, so that none is mistaken."""
    seen: dict[str, list[Place]] = {}
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        for found in _ASSIGNED.finditer(line):
            place = Place(source, number, found.start(1) + 1, len(found[1]), line)
            seen.setdefault(found[1].lower(), []).append(place)
    places: list[dict[str, Place]] = [{} for _ in ads]
    for name, its_places in seen.items():
        holders = [own for own, ad in zip(places, ads, strict=True) if name in ad]
        if len(holders) == len(its_places):
            for own, place in zip(holders, its_places, strict=True):
                own[name] = place
    return places
