"""torch.compile of the usual code, which forms b a. It compiles anew for each size, so it skips small ones."""

# hone: arch sm_80+
# hone: require tokens >= 1024 && outputs * inputs >= 1 << 24
import torch
from torch import Tensor


@torch.compile
def run(base: Tensor, adapted: Tensor, w: Tensor, a: Tensor, b: Tensor, magnitudes: Tensor, scale: float) -> Tensor:
    norms = (w.float() + scale * (b @ a)).norm(dim=1).clamp(min=1e-6)
    return (magnitudes / norms * (base.float() + scale * adapted.float())).to(base.dtype)
