#!/usr/bin/env python3
"""Tunes the Hopper kernels, takes each winner through the gate, and prints it beside its peers."""

import statistics
import tempfile
from pathlib import Path

from harness import Hone, Record, parser_for

# Llama-3-8B's four products, as (n, k): queries with keys and values, attention's output, gate with up, and down.
LLAMA_LAYERS = [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)]

# A task, its shapes, and further flags.
GROUPS = {
    "square": ("gemm", [f"m={side},n={side},k={side}" for side in (4096, 8192)], []),
    "llama": ("gemm", [f"m={m},n={n},k={k}" for m in (1024, 4096) for n, k in LLAMA_LAYERS], ["--per-shape"]),
    "swiglu": ("gemm_swiglu", ["m=4096,n=14336,k=4096"], []),
    "attention": ("attention", [f"batch=4,heads=32,seq=4096,dim=128,causal={causal}" for causal in (0, 1)], []),
}


def winner_at(output: Record, place: int) -> tuple[Record, Record]:
    """The winner at that shape, and its timing."""
    if "per_shape" in output and output["per_shape"][place]["improved"]:
        own = output["per_shape"][place]["winner"]
        return own, own["timings"][0]
    return output["winner"], output["winner"]["timings"][place]


def print_group(group: str, output: Record) -> None:
    if not output["winner"]:
        raise SystemExit(f"{group} has no winner: {output['rejected'][0]['reason']}")
    for peer in output["baselines"]:
        if peer["verdict"] != "pass":
            raise SystemExit(f"{peer['kernel']} is {peer['verdict']}: {peer['reason']}")
    ratios: dict[str, list[float]] = {Path(peer["kernel"]).stem: [] for peer in output["baselines"]}
    for place in range(len(output["winner"]["timings"])):
        winner, timing = winner_at(output, place)
        cells = [
            ", ".join(f"{name}={value}" for name, value in {**timing["axes"], **winner["params"]}.items()),
            f"{timing['time_us']:.1f} us, {timing['tflop_per_s']:.0f} TFLOP/s, {timing['percent_of_limit']:.1f}%",
        ]
        for peer, (name, listed) in zip(output["baselines"], ratios.items(), strict=True):
            listed.append(peer["timings"][place]["time_us"] / timing["time_us"])
            cells.append(f"{name} {peer['timings'][place]['time_us']:.1f} us, {listed[-1]:.3f}x")
        print(f"| {' | '.join(cells)} |")
    means = ", ".join(f"{statistics.geometric_mean(listed):.3f}x {name}" for name, listed in ratios.items())
    print(f"{group}: {means}, in {output['seconds']:.0f} s on {output['devices'][0]['name']}", flush=True)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--kernel", default="hopper.cu")
    parser.add_argument("--seconds", type=float, default=2, help="of searching, for each shape")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        hone = Hone(options.hone, Path(home))
        for group in options.groups:
            task, shapes, flags = GROUPS[group]
            search = [f"--budget={options.seconds * len(shapes)}s", *(f"--shape={shape}" for shape in shapes), *flags]
            print_group(group, hone.run("optimize", task, options.kernel, *search, f"--out={home}/{group}")[0])


if __name__ == "__main__":
    main()
