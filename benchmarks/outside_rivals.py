#!/usr/bin/env python3
"""Times four kernels beside rivals that cannot be their tasks' baselines, since they need other inputs.

Each kernel has its defaults, and is timed on a cold cache as against_pytorch.py times. The rival of `gemv_ternary` is
NumPy's BLAS on the CPU, which is OpenBLAS in its wheels. That of `cuckoo_filter` needs CuPy.
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

import hone
from card import Card
from hone import engine
from hone.pytorch.memory import FULL_ALIGNMENT, dense_and_aligned
from peer_timer import Bench

RANDOM_READS = """
extern "C" __global__ void read(bool* found, const uint4* table, const unsigned long long* keys, unsigned buckets) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const uint4* bucket = table + 2 * (keys[i] * 0x9e3779b97f4a7c15 >> 32 & (buckets - 1));
  const uint4 a = bucket[0], b = bucket[1];
  found[i] = (a.x ^ a.y ^ a.z ^ a.w ^ b.x ^ b.y ^ b.z ^ b.w) == 1;
}"""


@dataclass(frozen=True)
class Race:
    name: str
    ours: Callable[[], Tensor]
    theirs: Callable[[], Tensor]
    gives_same_results: bool = True


def loaded(task: str, kernel: str) -> Callable[..., Tensor]:
    with tempfile.TemporaryDirectory() as out:
        engine.run("export", task=task, kernel=kernel, out=out)
        operator: Callable[..., Tensor] = hone.load(out)
    return operator


def aligned(tensor: Tensor) -> Tensor:
    """On a CPU, PyTorch aligns less than an export without a run needs, so each call would copy the tensor."""
    return dense_and_aligned(tensor, FULL_ALIGNMENT)


def packed(codes: Tensor, dtype: torch.dtype) -> Tensor:
    """Two bits for each, the first in a word's lowest."""
    quads = codes.to(torch.uint8).unflatten(1, (-1, 4))
    return (quads[..., 0] | quads[..., 1] << 2 | quads[..., 2] << 4 | quads[..., 3] << 6).view(dtype)


def gemm_2_4(device: str) -> Iterator[Race]:
    m, n, k = 8192, 4096, 8192
    kept, b = (torch.randn(shape, dtype=torch.bfloat16, device=device) for shape in ((m, k // 2), (n, k)))
    positions = torch.rand(m, k // 4, 4, device=device).topk(2).indices.sort().values
    a = b.new_zeros(m, k // 4, 4).scatter_(2, positions, kept.view(m, -1, 2)).view(m, k)
    kernel, words = loaded("gemm_2_4", "hopper.cu"), packed(positions.flatten(1), torch.uint16)
    compressed = torch._cslt_compress(a)
    yield Race("cuSPARSELt", lambda: kernel(kept, words, b), lambda: torch._cslt_sparse_mm(compressed, b.t()))
    yield Race("dense cuBLAS", lambda: kernel(kept, words, b), lambda: a @ b.t())


def gemv_ternary(_: str) -> Iterator[Race]:
    codes, x = torch.randint(3, (11008, 4096)), torch.randint(-128, 128, (4096,), dtype=torch.int8)
    kernel = loaded("gemv_ternary", "byte_products.cpp")
    weights, scales, x = map(aligned, (packed(codes, torch.uint32), torch.ones(11008), x))
    wide_weights, wide_x = (codes - 1).float().numpy(), x.float().numpy()
    yield Race("BLAS in f32", lambda: kernel(weights, scales, x), lambda: torch.from_numpy(wide_weights @ wide_x))


def log_bessel(device: str) -> Iterator[Race]:
    """PyTorch and CuPy have only the orders 0 and 1."""
    kernel = loaded("log_bessel", "grouped_by_method.cu" if device == "cuda" else "two_methods.cpp")
    count = 1 << 24 if device == "cuda" else 1 << 18
    x = aligned(10 ** (6 * torch.rand(count, dtype=torch.float64, device=device) - 2))

    def race(order: int, scaled: Callable[[Tensor], Tensor]) -> Race:
        v = aligned(torch.full_like(x, order))
        return Race(f"PyTorch at v={order}", lambda: kernel(v, x), lambda: scaled(x).log() + x)

    yield race(0, torch.special.i0e)
    yield race(1, torch.special.i1e)


def cuckoo_filter(device: str) -> Iterator[Race]:
    """The rival reads one bucket for each key. A query reads one for a key that is held, and two for any other."""
    import cupy

    buckets, count = 1 << 23, 1 << 25
    kernel, read = loaded("cuckoo_filter", "whole_buckets.cu"), cupy.RawKernel(RANDOM_READS, "read")
    keys = torch.randint(1 << 62, (16 * buckets,), device=device).view(torch.uint64)
    table, none = torch.zeros(buckets, 16, dtype=torch.int16, device=device).view(torch.uint16), keys[:0]
    for added in keys[: 12 * buckets].chunk(4):
        kernel(table, added, none, keys[:1])
    found = torch.empty(count, dtype=torch.bool, device=device)

    def race(name: str, asked: Tensor) -> Race:
        def read_once() -> Tensor:
            pointers = [cupy.uint64(tensor.data_ptr()) for tensor in (found, table, asked)]
            read((count // 256,), (256,), (*pointers, cupy.uint32(buckets)))
            return found

        return Race(name, lambda: kernel(table, none, none, asked), read_once, gives_same_results=False)

    yield race("a random read, for keys that are held", keys[:count])
    yield race("a random read, for others", keys[-count:])


TASKS = {races.__name__: races for races in (gemm_2_4, gemv_ternary, log_bessel, cuckoo_filter)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS), help=f"of {', '.join(TASKS)}; by default all")
    parser.add_argument("--device", default="cuda", help="cuda, or cpu for gemv_ternary and log_bessel")
    arguments = parser.parse_args()
    for task in arguments.tasks:
        device = "cpu" if task == "gemv_ternary" else arguments.device
        bench = Bench(torch.device(device), Card(Path(tempfile.gettempdir(), "hone-outside-rivals.lock")))
        for race in TASKS[task](device):
            turns = [[bench.time(call)["time_us"] for call in (race.ours, race.theirs)] for _ in range(3)]
            ours_us, theirs_us = map(statistics.median, zip(*turns, strict=True))
            line = f"{task}: {ours_us:.1f} us; {race.name} {theirs_us:.1f} us, {theirs_us / ours_us:.2f}x"
            if race.gives_same_results:
                ours, theirs = race.ours().double(), race.theirs().double()
                line += f"; results differ by {(ours - theirs).norm() / theirs.norm():.1e}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
