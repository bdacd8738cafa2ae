"""The fuzzer's targets without the fuzzer: what it once found, and a few seeded changes."""

import random

import pytest

from tests.fuzz import targets

CASES = sorted(targets.CASES.glob("*/*"))


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return targets.furnish(tmp_path_factory.mktemp("scratch"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.name}")
def test_what_once_found_a_fault_finds_none(case, scratch):
    targets.run(case.parent.name, case.read_bytes(), scratch)


@pytest.mark.parametrize("name", targets.TARGETS)
def test_changed_seeds_find_no_fault(name, scratch):
    rng, seeds, mutate = random.Random(0), targets.seeds(name), targets.TARGETS[name].mutate
    for seed in rng.choices(seeds, k=20):
        targets.run(name, mutate(seed, rng) if mutate else seed, scratch)
