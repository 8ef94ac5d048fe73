"""torch.compile, which widens the weights and calls cuBLAS. It compiles anew for each size, so it skips small ones."""

# hone: arch sm_80+
# hone: require n * k >= 1 << 24
import torch
from torch import Tensor


@torch.compile
def run(x: Tensor, w: Tensor, scales: Tensor) -> Tensor:
    both = w.view(torch.int8)
    weights = torch.stack([both << 4 >> 4, both >> 4], -1).view(*scales.shape, 128) * scales[..., None]
    return x @ weights.flatten(1).t()
