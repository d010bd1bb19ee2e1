"""Tests Baton with real agent frameworks and a real Phoenix. The model is on loopback, with scripted replies.

    python3 tests/live/frameworks/run.py [NAME...]

A NAME is a case or its start, such as crewai, listen or phoenix. It needs Python 3.11, Node.js 20 and a Unix.

BATON            The binary to test. By default cargo builds it.
BATON_LIVE_ENVS  Where the frameworks are installed, and each case leaves its sessions. By default target/live.
"""

import sys
import time
from functools import partial

from carrying import carries
from cases import CASES
from export import opens_in_phoenix
from fixing import fixes_an_app
from harness import ENVS, Failure, build, expect
from listen import TRACED, listens
from proxy import proxies

TESTS = {
    **{case.name: partial(proxies, case) for case in CASES},
    **{f"carry-{case.name}": partial(carries, case) for case in CASES},
    **{name: partial(listens, case) for name, case in TRACED.items()},
    "fixing": fixes_an_app,
    "phoenix": opens_in_phoenix,
}


def main(names: list[str]) -> int:
    for name in names:
        known = any(test.startswith(name) for test in TESTS)
        expect(known, f"no case is named {name}. There are: {', '.join(TESTS)}")
    binary = build()
    failed = False
    for name, test in TESTS.items():
        if names and not name.startswith(tuple(names)):
            continue
        began = time.monotonic()
        try:
            test(binary)
            print(f"ok    {name} ({time.monotonic() - began:.0f} s)", flush=True)
        except Failure as failure:
            failed = True
            print(f"FAIL  {name}: {failure}", flush=True)
    if failed:
        print(f"Sessions and logs are in {ENVS / 'runs'}", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except Failure as failure:
        sys.exit(str(failure))
