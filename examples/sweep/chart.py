#!/usr/bin/env python3
"""Draws the sweep's results as a bar chart. Usage: chart.py RESULT.json ..."""

import json
import sys
from pathlib import Path

results = [json.loads(Path(name).read_text()) for name in sys.argv[1:]]
print("temperature  magnetisation")
for temperature, value in sorted((r["temperature"], r["magnetisation"]) for r in results):
    print(f"{temperature:11.2f}  {value:.3f} {'#' * round(50 * value)}")
print("An infinite lattice loses its order at 2.269.")
