"""The adapter: `python -m tests.conformance.answer KIND` answers the cases on standard input."""

import importlib
import json
import os
import sys
import time
import traceback

KINDS = ("expressions", "ads", "matches", "submit", "config", "transforms")


def main(arguments):
    if len(arguments) != 1 or arguments[0] not in KINDS:
        sys.exit(f"usage: python -m tests.conformance.answer {{{','.join(KINDS)}}} < cases.jsonl")
    os.environ["TZ"] = "UTC"
    time.tzset()
    answer = importlib.import_module(f"tests.conformance.{arguments[0]}").answer
    for line in filter(bytes.strip, sys.stdin.buffer):
        case = json.loads(line)
        try:
            reply = json.dumps({**answer(case), "id": case["id"]})
        except Exception:
            reply = json.dumps({"id": case["id"], "crash": traceback.format_exc()})
        print(reply, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
