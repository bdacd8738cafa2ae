#!/usr/bin/env python3
"""One job: the two-dimensional Ising model at one temperature, by the Metropolis method.

Usage: magnet.py SETTINGS.toml TEMPERATURE RESULT.json
"""

import json
import math
import random
import sys
import tomllib
from pathlib import Path


def magnetisation(
    temperature: float, side: int, warm_up_sweeps: int, measured_sweeps: int, seed: int
) -> float:
    """From 1, when all spins point the same way, to nearly 0, when they are in disorder."""
    chance = random.Random(seed).random
    spins = [[1] * side for _ in range(side)]
    total = 0
    for sweep in range(warm_up_sweeps + measured_sweeps):
        for y, row in enumerate(spins):
            above, below = spins[y - 1], spins[(y + 1) % side]
            for x in range(side):
                cost = 2 * row[x] * (row[x - 1] + row[(x + 1) % side] + above[x] + below[x])
                if cost <= 0 or chance() < math.exp(-cost / temperature):
                    row[x] = -row[x]
        if sweep >= warm_up_sweeps:
            total += abs(sum(map(sum, spins)))
    return total / (measured_sweeps * side * side)


if __name__ == "__main__":
    settings, temperature, result = Path(sys.argv[1]), float(sys.argv[2]), Path(sys.argv[3])
    value = magnetisation(temperature, **tomllib.loads(settings.read_text()))
    result.write_text(json.dumps({"temperature": temperature, "magnetisation": value}) + "\n")
    print(f"magnetisation {value:.3f} at temperature {temperature}")
