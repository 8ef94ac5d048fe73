#!/usr/bin/env python3
"""How often hone claims a difference between a kernel and its copy, and how often it finds 2% more work."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness import ROOT, Hone, Record, parser_for

TASK = ROOT / "benchmarks/chains"


def claim(result: Record) -> str:
    """The rule by which hone's text output calls a kernel faster or slower."""
    speedup = result["speedup"]
    if speedup["low"] > 1 and speedup["value"] > 1.005:
        return "faster"
    return "slower" if speedup["high"] < 1 and speedup["value"] < 1 / 1.005 else "same"


def keep_cores_busy(stack: ExitStack) -> None:
    for _ in os.sched_getaffinity(0):
        stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("device", choices=["cuda", "cpu"])
    parser.add_argument("--runs", type=int, default=50, help="each gives two comparisons of each kind")
    options = parser.parse_args()
    original = TASK / ("chain.cu" if options.device == "cuda" else "chain.cpp")
    copies: list[str] = []
    heavier: list[str] = []
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        hone = Hone(options.hone, Path(scratch))
        heavy = hone.home / original.name
        heavy.write_text(original.read_text().replace("PERCENT = 100", "PERCENT = 102"))
        if options.device == "cpu":
            keep_cores_busy(stack)
        for _ in range(options.runs):
            output, _ = hone.run("bench", TASK, *[original] * 3, *[heavy] * (2 if options.device == "cuda" else 0))
            copies += map(claim, output["results"][1:3])
            heavier += map(claim, output["results"][3:])
    print(
        f"{output['devices'][0]['name']}: {len(copies) - copies.count('same')} of {len(copies)} copies called different"
    )
    if heavier:
        print(f"{heavier.count('slower')} of {len(heavier)} kernels with 2% more work called slower")


if __name__ == "__main__":
    main()
