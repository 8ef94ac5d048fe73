"""torch.compile of a gather and two batched products. It compiles anew for each size, so it skips small ones."""

# hone: arch sm_80+
# hone: require rows * inputs * outputs >= 1 << 30
import torch
from torch import Tensor


@torch.compile
def run(y: Tensor, x: Tensor, ids: Tensor, down: Tensor, up: Tensor, scale: float) -> None:
    added = torch.bmm(up[ids], torch.bmm(down[ids], x[:, :, None]))[:, :, 0]
    y += torch.where(ids[:, None] >= 0, scale * added, 0)
