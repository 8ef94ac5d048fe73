"""`hone.load`."""

import copy
import pickle
import shutil
from pathlib import Path

import pytest
import torch
from conftest import ROOT
from models import block_with_inputs
from torch.testing import assert_close
from winners import KERNELS, exported, needs_gpu, on_each_device, rmsnorm, shipped

import hone
from hone import engine
from hone.pytorch.variants import read_variant

pytestmark = pytest.mark.usefixtures("in_home")


@on_each_device
def test_a_loaded_kernel_is_a_custom_operator(device):
    operator = hone.load(shipped("rmsnorm", device))
    memory, w = torch.randn(2000, device=device), torch.randn(40, device=device)
    x = memory[:240].view(6, 40)
    for layout in (x, memory[1:241].view(6, 40), memory[:240].view(40, 6).t(), memory[:40].expand(6, 40)):
        assert_close(operator(layout, w=w), rmsnorm(layout, w))
    torch.library.opcheck(operator.op, (x, w), test_utils=("test_schema", "test_faketensor"))

    compiled = torch.compile(lambda x: operator(x + 1, w) * 2, fullgraph=True, dynamic=True, backend="aot_eager")
    for rows in (6, 11):
        assert_close(
            compiled(memory[: rows * 40].view(rows, 40)), rmsnorm(memory[: rows * 40].view(rows, 40) + 1, w) * 2
        )

    assert pickle.loads(pickle.dumps(operator)).op is operator.op
    assert operator.accepts(x, w) and not operator.accepts(x[:, :36], w[:36])
    with pytest.raises(hone.NotChecked, match=r"x\[6, 36\].*cols from 8 to 16384 in steps of 8"):
        operator(x[:, :36], w[:36])
    with pytest.raises(hone.NotChecked, match=r"w\[32\]"):
        operator(x, w[:32])
    with pytest.raises(hone.NotChecked, match="float64"):
        operator(x.double(), w)
    with pytest.raises(hone.BadInput, match="no gradient"):
        operator(x, w.requires_grad_()).sum().backward()


@pytest.mark.parametrize("kernel", ["tally.cpp", "tally.py"])
def test_a_loaded_kernel_gets_its_scratch_zeros_and_named_axes(kernel):
    operator = hone.load(exported(Path(__file__).parents[2] / "tests/fixtures/tally", kernel, device="cpu"))
    x, totals = torch.arange(6.0), torch.ones(10)
    for _ in range(2):
        assert operator(totals[::2], x, bins=3).tolist() == [3, 5, 2]
    assert totals.tolist() == [1.5, 1, 1.5, 1, 1.5, 1, 1.5, 1, 1.5, 1]


def test_a_python_kernels_own_buffer_or_input_is_not_handed_out():
    task = hone.Task.from_function(lambda x: x.abs(), torch.ones(4), name="size")
    Path("kept.py").write_text(
        "import torch\nkept = torch.empty(4)\ndef run(x):\n    return x if x.min() > 0 else torch.abs(x, out=kept)\n"
    )
    operator = hone.load(exported(task, "kept.py", device="cpu"))
    positive = hone.pytorch.memory.dense_and_aligned(torch.ones(4), 256)
    results = [operator(x) for x in (positive, -2 * positive, -3 * positive)]
    positive.zero_()
    assert [result[0] for result in results] == [1, 2, 3]


def test_what_is_no_winner_cannot_be_loaded():
    Path("broken").mkdir()
    Path("broken/export.json").write_text("{")
    for source, message in [
        (".", "has no export.json"),
        ("broken", "export it again"),
        (99, "99"),
        (None, "no winner"),
    ]:
        with pytest.raises(hone.BadInput, match=message):
            hone.load(source, store="empty.sqlite")


@pytest.mark.slow
@pytest.mark.exhaustive
@on_each_device
def test_a_loaded_kernel_and_an_applied_model_work_under_inductor(device):
    operator, w = hone.load(shipped("rmsnorm", device)), torch.randn(40, device=device)
    compiled = torch.compile(lambda x: operator(x.t() + 1, w) * 2, fullgraph=True)
    for rows in (6, 11):
        x = torch.randn(40, rows, device=device)
        assert_close(compiled(x), rmsnorm(x.t() + 1, w) * 2)

    model, x, tables = block_with_inputs(device, torch.float32)
    with torch.no_grad():
        original, compiled = copy.deepcopy(model), torch.compile(model, fullgraph=True)
        hone.apply(model, [shipped(name, device) for name in KERNELS[device]])
        for inputs in ((x, tables), block_with_inputs(device, torch.float32, batch=3, seq=5)[1:]):
            assert_close(compiled(*inputs), original(*inputs), atol=1e-4, rtol=1e-4)


LAUNCHES = """// hone: define ODD = cols % 16
// hone: scratch f32 sums[rows]
// hone: zero sums
// hone: launch add<<<rows, 32, 50 << 10>>>(sums, x, nullptr, cols - ODD)
// hone: launch scale<<<dim3(rows, cdiv(cols, 8)), 8>>>(y, x, w, sums, cols, eps)
__global__ void add(float* sums, const float* x, const int* none, short even) {
  const float* row = x + blockIdx.x * (even + ODD);
  for (int c = threadIdx.x; c < even + ODD && !none; c += 32) atomicAdd(sums + blockIdx.x, row[c] * row[c]);
}
__global__ void scale(float* y, const float* x, const float* w, const float* sums, long cols, double eps) {
  const long c = blockIdx.y * 8 + threadIdx.x, i = blockIdx.x * cols + c;
  y[i] = x[i] * w[c] * rsqrt(sums[blockIdx.x] / cols + eps);
}
"""


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no CUDA toolkit")
def test_the_program_builds_plain_launches_and_tells_their_parameters():
    Path("launches.cu").write_text(LAUNCHES)
    manifest = Path(exported("rmsnorm", "launches.cu", type="T=f32", arch="sm_90"), "export.json")
    assert [len(variant["steps"]) for variant in engine.run("describe", manifest)["variants"]] == [3, 3]
    flags = {"variant": 0, "shape": {"rows": 2, "cols": 24}, "processors": 132, "out": "kernel.cubin"}
    zero, add, scale = engine.run("build-variant", manifest, **flags)["functions"]
    assert (zero, add["parameters"], scale["parameters"][-2:]) == (None, [*["pointer"] * 3, "i16"], ["i64", "f64"])
    assert add["name"].encode() in Path("kernel.cubin").read_bytes()


def test_a_loops_launches_are_repeated_with_their_index():
    task = Path(__file__).parents[2] / "tests/fixtures/horner"
    manifest = Path(exported(task, task / "plain.cu", arch="sm_90"), "export.json")
    variant = read_variant(engine.run("describe", manifest)["variants"][0])
    steps = [(step, scope.get("place")) for step, scope in variant.steps_at({"most": 3})]
    assert steps == [(0, None), (1, 0), (1, 1), (1, 2)]


@needs_gpu
def test_plain_launches_need_no_nvcc(monkeypatch):
    monkeypatch.setattr("hone.pytorch.native._compiler", None)
    Path("launches.cu").write_text(LAUNCHES)
    operator = hone.load(exported("rmsnorm", "launches.cu", type="T=f32"))
    for shape in ((3, 4096), (70, 24), (5, 32)):
        x, w = torch.randn(shape, device="cuda"), torch.randn(shape[1], device="cuda")
        assert_close(operator(x, w), rmsnorm(x, w))


@needs_gpu
@pytest.mark.parametrize("kernel", [KERNELS["cuda"]["rmsnorm"], ROOT / "examples/rmsnorm_triton.py"])
def test_a_loaded_kernel_uses_the_current_stream_and_can_be_captured(kernel):
    operator = hone.load(exported("rmsnorm", kernel, type="T=f32"))
    x, w = torch.zeros(512, 4096, device="cuda"), torch.randn(4096, device="cuda")
    operator(x, w)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        y = operator(x.normal_(), w)
    torch.cuda.synchronize()
    assert_close(y, rmsnorm(x, w))

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = operator(x, w)
    compiled = torch.compile(lambda x: operator(x, w), fullgraph=True, mode="reduce-overhead")
    for _ in range(3):
        x.normal_()
        graph.replay()
        assert_close(y, rmsnorm(x, w))
        assert_close(compiled(x), rmsnorm(x, w))
