"""torch.compile of two batched products. It compiles anew for each size, so it skips small ones."""

# hone: arch sm_80+
# hone: require tokens >= 2048 && blocks * inputs >= 2048
import torch
from torch import Tensor


@torch.compile
def run(x: Tensor, down: Tensor, up: Tensor) -> Tensor:
    return torch.einsum("tijr,jqir->tjq", torch.einsum("tip,ijrp->tijr", x, down), up).contiguous()
