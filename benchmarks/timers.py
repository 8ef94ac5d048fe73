#!/usr/bin/env python3
"""hone's times and ceilings beside those of PyTorch's profiler. Needs a GPU, PyTorch and CuPy."""

import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cupy
import torch

from harness import ROOT, Hone, parser_for


def profiled_us(work: Callable[[], object], name: str) -> float:
    """The median time of the device activity whose name holds `name`, after a flush like hone's."""
    evictor = torch.empty(2 * torch.cuda.get_device_properties(0).L2_cache_size, dtype=torch.uint8, device="cuda")
    work()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(21):
            evictor.fill_(0x5A)
            work()
            torch.cuda.synchronize()
    events = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    return float(statistics.median(e.device_time for e in events if name in e.name and "Fill" not in e.name))


def compare(hone: Hone, kernel: Path, function: str, launches: dict[str, tuple[int, int, tuple[object, ...]]]) -> None:
    """`launches` has the blocks, threads and arguments for each shape."""
    output, _ = hone.run("bench", kernel.parent, kernel, *(word for shape in launches for word in ("--shape", shape)))
    raw = cupy.RawKernel(kernel.read_text(), function)
    for (shape, (blocks, threads, arguments)), timing in zip(
        launches.items(), output["results"][0]["timings"], strict=True
    ):
        ours, theirs = timing["time_us"], profiled_us(partial(raw, (blocks,), (threads,), arguments), function)
        agree = abs(ours - theirs) <= max(0.03 * theirs, 0.5)
        print(f"{kernel.name} {shape}: {ours:.2f} us, the profiler {theirs:.2f} us", "" if agree else "DISAGREE")


def compare_times(hone: Hone) -> None:
    x = cupy.random.standard_normal(1 << 27, dtype=cupy.float32)
    y = cupy.empty_like(x)
    one, zero = cupy.float32(1), cupy.float32(0)
    chains: dict[str, tuple[int, int, tuple[object, ...]]] = {
        f"links={links}": (512, 256, (y, x, cupy.int32(links), one, zero))
        for links in (100, 1000, 10000, 100000, 400000)
    }
    compare(hone, ROOT / "benchmarks/chains/chain.cu", "chain", chains)
    copies: dict[str, tuple[int, int, tuple[object, ...]]] = {
        f"rows={rows},cols=4096": (rows, 512, (y, x, cupy.uint64(rows * 512))) for rows in (128, 4096, 32768)
    }
    compare(hone, ROOT / "benchmarks/copy/wide.cu", "copy", copies)


def compare_ceilings(hone: Hone) -> None:
    (device,) = hone.run("devices", "--device", "cuda")[0]["devices"]
    print(device["name"], {name: float(f"{rate:.4g}") for name, rate in device["ceilings"].items()})
    source = torch.randn(1 << 29, device="cuda")
    target = torch.empty_like(source)
    copy = 2 * source.nbytes / profiled_us(lambda: target.copy_(source), "Memcpy") * 1e6
    print(f"copy: {device['ceilings']['copy'] / copy:.1%} of a device copy of 2 GiB ({copy / 1e12:.2f} TB/s)")
    a, b = torch.randn(2, 8192, 8192, device="cuda", dtype=torch.bfloat16)
    gemm = 2 * 8192**3 / profiled_us(lambda: a @ b.T, "_") * 1e6
    print(f"bf16: {device['ceilings']['bf16'] / gemm:.1%} of cuBLAS at 8192^3 ({gemm / 1e12:.0f} TFLOP/s)")


def compare_shipped(hone: Hone) -> None:
    for task in ("rmsnorm", "softmax", "sgemm"):
        results = hone.run("bench", task)[0]["results"]
        print(f"{task}: at most {max(t['percent_of_limit'] for r in results for t in r['timings']):.0f}% of the limit")


def main() -> None:
    options = parser_for(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        hone = Hone(options.hone, Path(scratch))
        compare_ceilings(hone)
        compare_times(hone)
        compare_shipped(hone)


if __name__ == "__main__":
    main()
