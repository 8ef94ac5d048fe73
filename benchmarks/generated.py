#!/usr/bin/env python3
"""Generated kernels beside the shipped ones or torch.compile, or on PyTorch code. Prints a Markdown table."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness import ROOT, Hone, Record, parser_for

SHIPPED = "rmsnorm layernorm softmax cross_entropy swiglu rope rmsnorm_backward reduce_sum prefix_sum transpose heat2d"

# Otherwise glibc maps each large output anew, and PyTorch's time includes the page faults.
MEMORY_KEPT = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}

Row = tuple[list[str], float]


def first_time_us(result: Record) -> float:
    return float(result["timings"][0]["time_us"])


def generated_winner(hone: Hone, task: str, device: str, budget: str) -> Record:
    written, _ = hone.run("generate", task, "--device", device, "--out", hone.home / task / "generated")
    kernels = [kernel["file"] for kernel in written["kernels"]]
    flags = ["--device", device, "--budget", budget, "--out", str(hone.home / task / "winner")]
    output, _ = hone.run("optimize", task, *kernels, *flags)
    if output["winner"] is None:
        raise SystemExit(f"no generated kernel of {task} passed: {output['start']['reason']}")
    return output


def shipped_rows(hone: Hone, tasks: Sequence[str], device: str, budget: str) -> Iterator[Row]:
    """Each side is tuned by itself, and the two winners are then timed in turns. The first shape counts."""
    for task in tasks:
        flags = ["--device", device, "--budget", budget, "--no-generate", "--out", str(hone.home / task / "own")]
        own = hone.run("optimize", task, *flags)[0]["winner"]
        generated = generated_winner(hone, task, device, budget)["winner"]
        timed, _ = hone.run("bench", task, own["file"], generated["file"], "--device", device, "--quick")
        theirs, ours = map(first_time_us, timed["results"])
        yield [f"`{task}`", Path(generated["kernel"]).stem, f"{ours:,.1f}", f"{theirs:,.1f}"], theirs / ours


def element_type(task: str) -> str:
    first_choice = re.search(r'^T = \["(\w+)"', (ROOT / "tasks" / task / "task.toml").read_text(), re.MULTILINE)
    return first_choice[1] if first_choice else "f32"


def compiled_time_us(hone: Hone, job: Record, variables: dict[str, str]) -> float:
    timer = subprocess.run(
        [sys.executable, Path(__file__).with_name("peer_timer.py"), "cpu", hone.home / "lock", "300"],
        env={**os.environ, **variables},
        input=json.dumps(job),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return float(json.loads(timer.stdout)["time_us"])


def compiled_rows(hone: Hone, tasks: Sequence[str], budget: str) -> Iterator[Row]:
    """On the CPU. The ratio is to the faster of torch.compile's two times."""
    for task in tasks:
        output = generated_winner(hone, task, "cpu", budget)
        job = {
            "task": task,
            "type": element_type(task),
            "axes": output["winner"]["timings"][0]["axes"],
            "mode": "compiled",
        }
        theirs = [compiled_time_us(hone, job, variables) for variables in ({}, MEMORY_KEPT)]
        ours = first_time_us(output["winner"])
        times = (f"{time:,.0f}" for time in (ours, *theirs))
        yield [f"`{task}`", Path(output["winner"]["kernel"]).stem, *times], min(theirs) / ours


def problem_rows(hone: Hone, problems: Sequence[Path], device: str, budget: str) -> Iterator[Row]:
    for problem in problems:
        flags: list[str | Path] = [
            "--device",
            device,
            "--budget",
            budget,
            "--torch-compile",
            "--out",
            hone.home / problem.stem,
        ]
        output, seconds = hone.run("optimize", problem, *flags)
        peers = [first_time_us(one) if one["timings"] else float("inf") for one in output["baselines"]]
        ours = first_time_us(output["winner"])
        times = (f"{time:,.0f}" for time in (ours, *peers))
        yield [problem.stem, Path(output["winner"]["kernel"]).stem, f"{seconds:.0f}", *times], min(peers) / ours


def function_tasks(program: Path, folder: Path) -> list[Path]:
    import hone
    from model_functions import EXAMPLES

    os.environ["HONE_PROGRAM"] = str(program)
    tasks = [hone.Task.from_function(function, *examples(), out=folder) for function, examples in EXAMPLES.items()]
    return [folder / task.name for task in tasks]


def print_table(heads: Sequence[str], rows: Iterator[Row]) -> None:
    print(f"| {' | '.join(heads)} | Ratio |\n|{' --- |' * 2}{' ---: |' * (len(heads) - 1)}")
    ratios = []
    for cells, ratio in rows:
        ratios.append(ratio)
        print(f"| {' | '.join(cells)} | {f'{ratio:.2f}x' if ratio >= 0.995 else f'**{ratio:.2f}x**'} |", flush=True)
    print(f"| Geometric mean |{' |' * (len(heads) - 1)} {statistics.geometric_mean(ratios):.2f}x |")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", help="shipped tasks, or the files of problems (default: eleven tasks)")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--budget", default="5s", help="for each search")
    parser.add_argument("--functions", action="store_true", help="take those of model_functions.py")
    options = parser.parse_args()
    names = options.names or ([] if options.functions else SHIPPED.split())
    with tempfile.TemporaryDirectory() as home:
        hone = Hone(options.hone, Path(home))
        tasks = [name for name in names if not name.endswith(".py")]
        if tasks and options.device == "cpu":
            heads = ["Task", "Winner", "Generated, us", "Compiled, us", "With memory kept, us"]
            print_table(heads, compiled_rows(hone, tasks, options.budget))
        elif tasks:
            heads = ["Task", "Winner", "Generated, us", "Shipped, us"]
            print_table(heads, shipped_rows(hone, tasks, options.device, options.budget))
        problems = [Path(name) for name in names if name.endswith(".py")]
        problems += function_tasks(options.hone, Path(home) / "functions") if options.functions else []
        if problems:
            heads = ["Problem", "Winner", "Seconds", "hone, us", "Eager, us", "Compiled, us"]
            print_table(heads, problem_rows(hone, problems, options.device, options.budget))


if __name__ == "__main__":
    main()
