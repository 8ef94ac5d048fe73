#!/usr/bin/env python3
"""Checks the right CPU kernels under many seeds, and counts false rejections."""

import os
import random
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import ROOT, Hone, parser_for

FIXTURES = ROOT / "tests/fixtures"

# A task, its right kernels (none: all its own), and any flags.
CHECKS: list[list[str | Path]] = [
    ["rmsnorm", "--shape", "rows=64,cols=4096"],
    ["softmax", "--shape", "rows=64,cols=4096"],
    ["sgemm", "--shape", "m=96,n=128,k=1024"],
    [FIXTURES / "gelu", "by_erf.cpp", "by_erfc.cpp"],
    [FIXTURES / "layernorm", "two_passes.cpp", "welford.cpp"],
    [FIXTURES / "row_softmax", "plain.cpp", "online.cpp"],
    [FIXTURES / "matvec", "backwards.cpp", "in_lanes.cpp", "--type", "T=f32"],
    [FIXTURES / "matvec", "backwards.cpp", "in_lanes.cpp", "--type", "T=bf16"],
    [FIXTURES / "matvec", "backwards.cpp", "in_lanes.cpp", "--type", "T=f64"],
]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    options = parser.parse_args()
    seeds = random.Random(0).sample(range(2**32), options.seeds)
    cores = sorted(os.sched_getaffinity(0))
    rejections = 0
    with tempfile.TemporaryDirectory() as scratch:
        hone = Hone(options.hone, Path(scratch))

        def check_share(check: list[str | Path], place: int) -> list[str]:
            """Each core takes its own share of the seeds. Returns a reason, or "", for each verdict."""
            reasons = []
            for seed in seeds[place :: len(cores)]:
                output, _ = hone.run("check", *check, "--device", "cpu", "--seed", str(seed), cores=[cores[place]])
                reasons += [r["reason"] and f"{r['kernel']}, seed {seed}: {r['reason']}" for r in output["results"]]
            return reasons

        for check in CHECKS:
            with ThreadPoolExecutor(len(cores)) as pool:
                shares = pool.map(check_share, [check] * len(cores), range(len(cores)))
            reasons = [reason for share in shares for reason in share]
            rejected = [reason for reason in reasons if reason]
            rejections += len(rejected)
            name = " ".join([Path(check[0]).name, *map(str, check[1:])])
            print(
                f"{name}: {len(rejected)} of {len(reasons)} verdicts are rejections", *rejected, sep="\n  ", flush=True
            )
    raise SystemExit(1 if rejections else 0)


if __name__ == "__main__":
    main()
