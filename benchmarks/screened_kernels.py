#!/usr/bin/env python3
"""Screens each task's tuned CUDA kernel with its defaults: beside the task's baselines, or with each assembler switch.

Of several tuned kernels it takes the fastest, and for a task with none the generated `fused.cu`.
"""

import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import tomllib

from harness import ROOT, Hone, Record, parser_for

SWITCHES = [
    *(f"-Xptxas=--register-usage-level={level}" for level in (2, 8, 10)),
    *(f"-maxrregcount={limit}" for limit in (32, 64, 128, 255)),
]

Screen = Callable[[Sequence[Record]], list[Record]]


def replies_of(server: "subprocess.Popen[str]", common: Record, requests: Sequence[Record]) -> list[Record]:
    """Those that passed."""
    assert server.stdin and server.stdout
    for request in requests:
        print(json.dumps({**common, **request, "depth": "screen"}), file=server.stdin, flush=True)
    replies = [json.loads(server.stdout.readline()) for _ in requests]
    return [reply for reply in replies if reply["verdict"] == "pass"]


def files_as_requests(files: Sequence[Path]) -> list[Record]:
    return [{"id": str(file), "path": str(file)} for file in files]


def first_us(reply: Record) -> float:
    return float(reply["timings"][0]["time_us"])


def tuned_kernels(hone: Hone, folder: Path, table: Record) -> list[Path]:
    others = {"plain.cu", table.get("reference"), *table.get("baselines", ())}
    if own := [file for file in folder.glob("*.cu") if file.name not in others]:
        return own
    hone.run("generate", folder, "--out", hone.home / folder.name)
    return [hone.home / folder.name / "fused.cu"]


def print_beside_baselines(screen: Screen, best: Record, baselines: Sequence[Path]) -> None:
    rivals = screen(files_as_requests(baselines))
    for place, own in enumerate(best["timings"]):
        cells = [f"{own['time_us']:.1f} us", f"{100 * own['limit_us'] / own['time_us']:.0f}% of the limit"]
        for rival in rivals:
            time_us = rival["timings"][place]["time_us"]
            cells.append(f"{Path(rival['id']).name} {time_us:.1f} us, {time_us / own['time_us']:.2f}x")
        print(f"    {own['axes']}: {'; '.join(cells)}", flush=True)


def gain_of_switches(screen: Screen, best: Record) -> float:
    source = Path(best["id"]).read_text()
    variants = [{"id": flag, "language": "cu", "source": f"{source}// hone: flags {flag}\n"} for flag in SWITCHES]
    fastest = min([best, *screen(variants)], key=first_us)
    gain = first_us(best) / first_us(fastest)
    print(f"    {first_us(best):.1f} us; {gain:.3f}x{'' if fastest is best else ' with ' + fastest['id']}", flush=True)
    return gain


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("tasks", nargs="*", default=sorted(folder.name for folder in (ROOT / "tasks").iterdir()))
    parser.add_argument("--switches", action="store_true", help="at each task's first shape")
    options, gains, pipe = parser.parse_args(), [], subprocess.PIPE
    with tempfile.TemporaryDirectory() as home:
        hone = Hone(options.hone, Path(os.environ.get("HONE_HOME", home)))
        command = [str(hone.program), "serve", "--device", "cuda", "--store", f"{home}/store.sqlite"]
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as server:
            for task in options.tasks:
                folder = ROOT / "tasks" / task
                table = tomllib.loads((folder / "task.toml").read_text())
                first = next(shape for shape in table["shapes"] if shape.get("on") != "cpu")
                shapes = {"shapes": [{axis: first[axis] for axis in table["axes"] if axis in first}]}
                screen = partial(replies_of, server, {"task": task, **(shapes if options.switches else {})})
                best = min(screen(files_as_requests(tuned_kernels(hone, folder, table))), key=first_us)
                print(f"{task}/{Path(best['id']).name}")
                if options.switches:
                    gains.append(gain_of_switches(screen, best))
                else:
                    print_beside_baselines(screen, best, [folder / name for name in table.get("baselines", ())])
    if gains:
        print(f"Geometric mean of {len(gains)}: {statistics.geometric_mean(gains):.3f}x")


if __name__ == "__main__":
    main()
