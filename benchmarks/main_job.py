#!/usr/bin/env python3
"""How long the main job takes from a cold cache, and how its winners compare with a peer in the same run."""

import os
import statistics
import tempfile
from pathlib import Path

from harness import ROOT, Hone, Record, parser_for

SQUARE = {"rows": 8192, "cols": 8192}


def cold(program: Path, scratch: str) -> Hone:
    return Hone(program, Path(tempfile.mkdtemp(dir=scratch)))


def time_at(result: Record, axes: dict[str, int]) -> float:
    return float(next(timing["time_us"] for timing in result["timings"] if timing["axes"] == axes))


def against_copy(program: Path, scratch: str) -> None:
    copies, _ = cold(program, scratch).run("bench", ROOT / "benchmarks/copy", "--device", "cuda")
    copy_us = min(time_at(result, SQUARE) for result in copies["results"])
    print(f"{copies['devices'][0]['name']}: a device copy of 8192x8192 bf16 takes {copy_us:.2f} us")
    for task in ("rmsnorm", "softmax"):
        output, seconds = cold(program, scratch).run("optimize", task, "--device", "cuda", "--out", scratch)
        winner_us = time_at(output["winner"], SQUARE)
        print(
            f"optimize {task}: {output['trials']} trials, {seconds:.1f} s; the winner takes {winner_us:.2f} us, "
            f"{copy_us / winner_us:.1%} of the copy's speed"
        )


def first_answer(program: Path, scratch: str) -> None:
    for task, kernel in (("rmsnorm", "row_in_registers.cu"), ("softmax", "exps_in_registers.cu")):
        runs = [cold(program, scratch).run("bench", task, kernel) for _ in range(5)]
        assert all(output["results"][0]["verdict"] == "pass" for output, _ in runs)
        seconds = sorted(seconds for _, seconds in runs)
        print(f"bench {task} {kernel}: {statistics.median(seconds):.2f} s ({seconds[0]:.2f} to {seconds[-1]:.2f})")


def against_library(program: Path, scratch: str, device: str) -> None:
    cores = sorted(os.sched_getaffinity(0))[:2] if device == "cpu" else []
    output, seconds = cold(program, scratch).run("optimize", "sgemm", "--device", device, "--out", scratch, cores=cores)
    winner_us = output["winner"]["timings"][0]["time_us"]
    (library,) = output["baselines"]
    library_us = library["timings"][0]["time_us"]
    print(
        f"optimize sgemm on {output['devices'][0]['name']}: {output['trials']} trials, {seconds:.1f} s; the winner "
        f"takes {winner_us:.0f} us, {library_us / winner_us:.1%} of the speed of {library['kernel']}",
        *output["winner"]["notes"],
        *library["notes"],
        sep="\n  ",
    )


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("device", choices=["cuda", "cpu"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.device == "cuda":
            against_copy(options.hone, scratch)
            first_answer(options.hone, scratch)
        against_library(options.hone, scratch, options.device)


if __name__ == "__main__":
    main()
