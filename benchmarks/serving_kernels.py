#!/usr/bin/env python3
"""Times the serving and training kernels beside their rivals, in one PyTorch process on a GPU.

Each kernel has its defaults, and is timed on a cold cache as against_pytorch.py times. Liger needs liger-kernel.
"""

import argparse
import inspect
import runpy
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import tomllib
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from card import Card
from harness import ROOT
from hone import engine
from hone.export import export_of
from hone.pytorch.launcher import Launcher
from hone.pytorch.variants import with_scalars
from peer_timer import Bench
from serving_inputs import MAKERS, Axes, Inputs

KERNELS = {"paged_attention": "equal_shares.cu", "lora": "shrink_expand.cu", "decoder_step": "megakernel.cu"}
SUSTAINED_S = 1.5

Call = Callable[[], Any]


def shapes_of(task: str) -> Iterator[Axes]:
    text = tomllib.loads((ROOT / "tasks" / task / "task.toml").read_text())
    listed = {name: values[0] for name, values in text["axes"].items() if isinstance(values, list)}
    for shape in text["shapes"]:
        if shape["on"] == "gpu":
            yield {name: shape.get(name, listed.get(name)) for name in text["axes"]}


def launcher_of(task: str) -> Launcher:
    with tempfile.TemporaryDirectory() as out:
        folder = ROOT / "tasks" / task
        engine.run("export", task=folder, kernel=folder / KERNELS.get(task, "hopper.cu"), out=out)
        return Launcher(export_of(out))


def call_of(launcher: Launcher, inputs: Inputs, axes: Axes) -> Call:
    tensors = [inputs[argument.name] for argument in launcher.interface.inputs]
    return partial(launcher.run, tensors, tuple(axes[name] for name in launcher.named_axes))


def with_gradients(loss_of: Callable[..., Tensor], x: Tensor, w: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
    leaves = x.detach().requires_grad_(), w.detach().requires_grad_()
    loss = loss_of(*leaves, labels.long())
    return loss.detach(), *torch.autograd.grad(loss, leaves)


def rivals_of(task: str, inputs: Inputs, numbers: dict[str, Any]) -> dict[str, Call]:
    """The task's baseline comes first."""
    [file] = (ROOT / "tasks" / task).glob("*.py")
    run, given = runpy.run_path(str(file))["run"], numbers | inputs
    rivals: dict[str, Call] = {file.stem: partial(run, *(given[name] for name in inspect.signature(run).parameters))}
    if task == "gemm_int4":
        wide = torch.randn(numbers["n"], numbers["k"], dtype=torch.bfloat16, device="cuda")
        rivals["cuBLAS in bf16"] = lambda: inputs["x"] @ wide.t()
    if task == "linear_cross_entropy":
        from liger_kernel.transformers.functional import liger_fused_linear_cross_entropy

        rivals["eager"] = partial(with_gradients, lambda x, w, to: cross_entropy((x @ w.t()).float(), to), **inputs)
        rivals["Liger"] = partial(with_gradients, liger_fused_linear_cross_entropy, **inputs)
    return rivals


def results_of(call: Call, inputs: Inputs) -> list[Tensor]:
    """A call that returns nothing adds to `y`, which is put back."""
    before = inputs["y"].clone() if "y" in inputs else None
    returned = call()
    if isinstance(returned, Tensor) or returned:
        return [one.float() for one in ([returned] if isinstance(returned, Tensor) else returned)]
    assert before is not None
    result = inputs["y"].float()
    inputs["y"].copy_(before)
    return [result]


def difference(ours: Call, theirs: Call, inputs: Inputs) -> float:
    pairs = zip(results_of(ours, inputs), results_of(theirs, inputs), strict=True)
    return max(float(((one - other).norm() / other.norm()).nan_to_num(torch.inf)) for one, other in pairs)


def working_memory_gb(call: Call) -> float:
    """Beyond its inputs and its results."""
    torch.cuda.reset_peak_memory_stats()
    results = call()
    peak: int = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    del results
    return peak / 1e9


def sustained_us(call: Call, alone_us: float) -> float:
    """In the last third of a load without pauses, on a warm cache."""
    calls, times_us = round(SUSTAINED_S / 3 * 1e6 / alone_us), []
    for _ in range(3):
        start = time.perf_counter()
        for _ in range(calls):
            call()
        torch.cuda.synchronize()
        times_us.append((time.perf_counter() - start) * 1e6 / calls)
    return times_us[-1]


def measure(bench: Bench, task: str, sides: dict[str, Call], is_sustained: bool) -> str:
    """The first side is hone's. They take three turns each."""
    turns = [[bench.time(call)["time_us"] for call in sides.values()] for _ in range(3)]
    times_us = list(map(statistics.median, zip(*turns, strict=True)))
    cells = []
    for (name, call), time_us in zip(sides.items(), times_us, strict=True):
        cells.append(f"{name} {time_us:.1f} us, {time_us / times_us[0]:.2f}x")
        if task == "linear_cross_entropy":
            cells[-1] += f", {working_memory_gb(call):.2f} GB"
        if is_sustained:
            cells[-1] += f", sustained {sustained_us(call, time_us):.1f} us"
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(MAKERS), help=f"of {', '.join(MAKERS)}; by default all")
    tasks = parser.parse_args().tasks
    bench = Bench(torch.device("cuda"), Card(Path(tempfile.gettempdir(), "hone-serving-kernels.lock")))
    print(torch.cuda.get_device_name())
    for task in tasks:
        launcher = launcher_of(task)
        for place, axes in enumerate(shapes_of(task)):
            torch.compiler.reset()
            torch.manual_seed(0)
            inputs = MAKERS[task](axes)
            rivals = rivals_of(task, inputs, with_scalars(launcher.interface, dict(axes), exact=True))
            ours, is_sustained = call_of(launcher, inputs, axes), place == 0 and task in ("gemm_fp8", "moe")
            apart = difference(ours, next(iter(rivals.values())), inputs)
            print(f"| {task} | {axes} | {measure(bench, task, {'hone': ours, **rivals}, is_sustained)} | {apart:.1e} |")


if __name__ == "__main__":
    main()
