#!/usr/bin/env python3
"""Feeds recorded replies to `hone optimize` through --proposer, one for each round, and prints what became of them."""

import argparse
import shlex
import tempfile
from pathlib import Path

from harness import ROOT, Hone, Record, parser_for

REPLIES = ROOT / "benchmarks/replies"
WANTED_SHARE = 85


def check_planted_bug(output: Record) -> None:
    """The second reply for rmsnorm is wrong on purpose, and the third repairs it."""
    if not any(one["verdict"] == "wrong" for one in output["rewrites"]["rounds"]):
        raise SystemExit("the wrong rewrite was not rejected")
    if any(timing["percent_of_limit"] < WANTED_SHARE for timing in output["winner"]["timings"]):
        raise SystemExit(f"the winner is below {WANTED_SHARE}% of its limit")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("replies", choices=sorted(folder.name for folder in REPLIES.iterdir()))
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for hone optimize: the task, kernels and --rounds")
    options = parser.parse_args()
    folder = REPLIES / options.replies
    with tempfile.TemporaryDirectory() as scratch:
        tally = shlex.quote(f"{scratch}/asked")
        proposer = f"echo >> {tally}; cat {shlex.quote(str(folder))}/$(wc -l < {tally}).md"
        output, seconds = Hone(options.hone, Path(scratch)).run(
            *["optimize", "--out", f"{scratch}/out", "--proposer", proposer, "--in-flight", "1"],
            *options.arguments,
        )
    print(f"{output['devices'][0]['name']}, {seconds:.1f} s")
    for one in output["rewrites"]["rounds"]:
        result = f"{one['time_us']:.2f} us with {one['params']}" if one["time_us"] else one["reason"]
        print(f"round {one['round']} ({one['kind']}, {one['trials']} trials): {one['outcome']}, {result}")
    for role in ("start", "winner"):
        for timing in output[role]["timings"]:
            print(f"{role} at {timing['axes']}: {timing['time_us']:.2f} us, {timing['percent_of_limit']:.1f}%")
    if options.replies == "rmsnorm":
        check_planted_bug(output)


if __name__ == "__main__":
    main()
