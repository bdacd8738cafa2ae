"""Jobs to claim slots with, and ways to look at the slots."""

from kuntur_classad import ClassAd, parse_ads


def job(text=""):
    ad = ClassAd({"User": "ada@x", "Requirements": True})
    ad.update({"RequestCpus": 1, "RequestMemory": 128, "RequestDisk": 1024})
    for more in parse_ads(text.replace("; ", "\n"), "long"):
        ad.update(more)
    return ad


def claim(slots, text="", slot="slot1@node"):
    return slots.claim(slot, job(text), "schedd", 0)


def values(ad, names):
    return tuple(ad.evaluate(name) if name in ad else None for name in names.split())


def table(slots, names):
    return [values(slots.ad(name), names) for name in slots.standing]
