"""Python kernels that compile code: Triton, `load_inline` and torch.compile."""

import json
import os
import subprocess
import sys
import zipfile
from io import BytesIO
from pathlib import Path
from textwrap import dedent

import pytest
from judging import assert_verdicts, devices, needs_gpu, needs_triton

TRITON = """
    # hone: tune BLOCK = 256, 1024
    import torch, triton, triton.language as tl

    @triton.jit
    def scale_block(y, x, n, a, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(y + at, tl.load(x + at, at < n) * a, at < n)

    def run(x, n, a):
        y = torch.empty_like(x)
        scale_block[(triton.cdiv(n, BLOCK),)](y, x, n, a, BLOCK=BLOCK)
        return y
    """

INLINE = """
    import torch
    from torch.utils.cpp_extension import load_inline

    HEAD = "torch::Tensor scale(torch::Tensor x, double a)"
    ON_CPU = HEAD + '''{
      auto y = torch::empty_like(x);
      for (long i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = x.data_ptr<float>()[i] * float(a);
      return y;
    }'''
    ON_GPU = '''__global__ void scale_one(float* y, const float* x, float a) { y[blockIdx.x] = a * x[blockIdx.x]; }
    ''' + HEAD + '''{
      auto y = torch::empty_like(x);
      scale_one<<<x.numel(), 1>>>(y.data_ptr<float>(), x.data_ptr<float>(), a);
      return y;
    }'''
    sources = dict(cpp_sources=HEAD + ";", cuda_sources=ON_GPU) if GPU else dict(cpp_sources=ON_CPU)
    extension = load_inline("scaling", functions=["scale"], **sources)

    def run(x, a): return extension.scale(x, a)
    """


@needs_gpu
def test_a_triton_kernel_is_timed_and_library_kernels_are_told_from_it(judge):
    results = judge(
        "--own-kernels-only",
        command="bench",
        device="cuda",
        status=1,
        own=TRITON,
        eager="import torch\ndef run(x, a): return x * a",
    )
    assert_verdicts(results, own=("pass", ""), eager=("violation", "at::native"))
    assert results["own"]["ran"] == ["scale_block"] and results["own"]["timings"][0]["time_us"] > 0


@needs_gpu
def test_triton_may_lie_in_a_file_beside_the_kernel_and_its_autotune_is_searched(hone, write):
    write("blocks.py", "import triton, triton.language as tl\n@triton.jit\ndef times(x, a): return x * a")
    source = """
        import torch, triton, triton.language as tl
        from blocks import times

        @triton.autotune(configs=[triton.Config({"BLOCK": size}) for size in (128, 1024)], key=["n"])
        @triton.jit
        def scale(y, x, n, a, BLOCK: tl.constexpr):
            at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            tl.store(y + at, times(tl.load(x + at, at < n), a), at < n)

        def run(y, x, n, a): scale[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](y, x, n, a)
        """
    output = hone("optimize", "scale", write("tuned.py", source), "--trials=3", "--out=out")
    assert (output["trials"], output["rejected"]) == (3, []) and "scale" in output["winner"]["ran"]


@needs_gpu
def test_other_streams_and_replaced_timers_gain_nothing_on_a_gpu(judge):
    results = judge(
        command="bench",
        device="cuda",
        prelude="import torch\n",
        hides="""
            torch.cuda.synchronize = lambda *_: None
            torch.cuda.Event.elapsed_time = lambda *_: 0.0
            side = torch.cuda.Stream()
            def run(y, x, a):
                with torch.cuda.stream(side):
                    torch.cuda._sleep(1_000_000)
                    torch.mul(x, a, out=y)
            """,
    )
    assert results["hides"]["timings"][0]["time_us"] > 300


@needs_triton
def test_a_builder_compiles_triton_for_each_kind_of_size_without_a_gpu(tmp_path):
    def call(n):
        roles = {"y": "out", "x": "in"}
        tensors = [{"name": name, "role": role, "dtype": "f32", "shape": [n]} for name, role in roles.items()]
        scalar = {"name": "a", "role": "in", "dtype": "f32", "value": "1.5"}
        step = {"kind": "entry", "function": "run", "operands": None}
        place = {"device": "cuda", "index": 0, "task_folder": ".", "tf32": False, "widened": False}
        return {**place, "axes": {"n": n}, "arguments": [*tensors, scalar], "steps": [step]}

    file = {"name": "k.py", "path": "k.py", "source": dedent(TRITON), "macros": "BLOCK = 256", "architecture": "sm_90"}
    job = f"{json.dumps(file)}\0{json.dumps([call(n) for n in (1, 33, 35, 2000)])}"
    builder = """
        import sys
        from hone_worker import session
        session.start(b'{"pytorch": true, "gpu": -1}')
        sys.stdout.buffer.write(session.build(sys.stdin.buffer.read()))
        """
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])}
    command = [sys.executable, "-c", dedent(builder)]
    binary = subprocess.check_output(command, input=job.encode(), cwd=tmp_path, env=environment)
    with zipfile.ZipFile(BytesIO(binary.partition(b"\0")[2])) as archive:
        assert sum(name.endswith("scale_block.cubin") for name in archive.namelist()) == 3
        assert not any(bytes(tmp_path) in archive.read(name) for name in archive.namelist() if name.endswith(".json"))


@pytest.mark.slow
@pytest.mark.exhaustive
@devices
def test_load_inline_is_built_once_and_counts_as_the_kernels_own(judge, device):
    source = f"GPU = {device == 'cuda'}\n" + dedent(INLINE)
    result = judge("--own-kernels-only", command="bench", device=device, inline=source)["inline"]
    assert result.get("ran", []) == (["scale_one"] if device == "cuda" else [])
    broken = judge(device=device, status=1, broken=source.replace("return y;", "return z;"))
    assert_verdicts(broken, broken=("build_error", "error:"))


@pytest.mark.slow
@pytest.mark.exhaustive
@devices
def test_torch_compile_is_timed_without_its_compiling(judge, device):
    source = "import torch\n@torch.compile\ndef run(x, a): return x * a"
    result = judge(command="bench", device=device, compiled=source)["compiled"]
    assert result["timings"][0]["samples"] > 1
    assert any(name.startswith(("torch.compile", "triton_poi")) for name in result["ran"])
    assert not any(name.startswith("aten::") for name in result["ran"])
