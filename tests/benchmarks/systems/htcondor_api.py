"""Calls to HTCondor's own bindings. This runs under Debian's Python, for which they are built."""

import os
import time
from pathlib import Path

import classad2 as classad
import htcondor2 as htcondor

from tests.benchmarks.systems.remote import serve

collector = htcondor.Collector()
sent = []
"""Kept, or the time to free them would count."""


def _schedd():
    """By its own file, since the collector hears of a new schedd late."""
    file = Path(htcondor.param["SCHEDD_ADDRESS_FILE"])
    address, version, *_ = file.read_text().splitlines()
    return htcondor.Schedd(classad.ClassAd({"MyAddress": address, "CondorVersion": version}))


def submit(folder, text):
    os.chdir(folder)
    schedd = _schedd()
    began = time.time()
    schedd.submit(htcondor.Submit(text))
    return began


def count_jobs():
    try:
        [totals] = _schedd().query(opts=htcondor.QueryOpts.SummaryOnly)
    except (OSError, RuntimeError):
        return None
    return totals["AllusersJobs"]


def query(constraint):
    began = time.perf_counter()
    names = [ad["Name"] for ad in collector.query(htcondor.AdTypes.Startd, constraint, ["Name"])]
    return time.perf_counter() - began, names


def advertise(file):
    # One by one, since parseAds takes minutes for so long a text.
    sent.extend(map(classad.parseOne, Path(file).read_text().strip().split("\n\n")))
    began = time.time()
    collector.advertise(sent, "UPDATE_STARTD_AD", True)
    return began


serve(submit, count_jobs, query, advertise)
