"""The ads of sites, and a collector's core to send them to."""

import pytest

from kuntur_classad import ClassAd
from kuntur_collector.catalog import Catalog
from kuntur_config import load_files
from kuntur_proto.subjects import Principal, Role

ADMIN = Principal(Role.USER, "boss")


def site(name="far", **more):
    usual = {"MyType": "Machine", "Name": name, "Requirements": True, "WantAdRevaluate": True}
    return ClassAd(usual | {"GridResource": f"kuntur batch {name}"} | more)


def make_catalog():
    knobs = {"_CONDOR_QUEUE_SUPER_USERS": "boss", "_CONDOR_CLASSAD_LIFETIME": "100"}
    return Catalog(load_files([], environ=knobs))


@pytest.fixture
def catalog():
    return make_catalog()
