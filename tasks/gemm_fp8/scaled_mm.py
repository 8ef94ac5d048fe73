"""cuBLAS's product with block scales, through PyTorch."""

# hone: arch sm_90
# hone: require m % 4 == 0 && n % 128 == 0 && k % 512 == 0
import torch
from torch import Tensor


def run(a: Tensor, a_scales: Tensor, b: Tensor, b_scales: Tensor) -> Tensor:
    return torch._scaled_mm(a, b.t(), a_scales.t(), b_scales.t(), out_dtype=torch.bfloat16)
