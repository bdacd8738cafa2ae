"""Stored events, read as a script would read them."""

import json


def read(pool, *options):
    return [
        json.loads(line) for line in pool.kuntur("events", "--json", *options).stdout.splitlines()
    ]
