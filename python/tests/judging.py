"""What the tests of kernels in Python share."""

import importlib.util

import pytest
import torch

TASK = """
description = "Multiply x by a."
reference = "reference.cpp"
args = ["out f32 y[n]", "in f32 x[n]", "i32 n", "const f32 a = 1.5"]
axes = { n = [2000, 1, 33] }
shapes = [{ n = 2000 }]
"""
REFERENCE = "// hone: each i < n\nvoid reference(long i, real* y, const real* x, float a) { y[i] = a * x[i]; }\n"
NUMPY = "import numpy as np\n"

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
needs_triton = pytest.mark.skipif(importlib.util.find_spec("triton") is None, reason="Triton is not installed")
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


def assert_verdicts(results, **expected):
    assert results.keys() == expected.keys()
    for name, (verdict, words) in expected.items():
        assert (results[name]["verdict"], words in results[name]["reason"]) == (verdict, True), results[name]
