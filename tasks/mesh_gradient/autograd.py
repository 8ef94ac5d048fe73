"""torch.compile of the energy's gradient by autograd. It compiles anew for each size, so it skips small ones."""

# hone: arch sm_70+
# hone: require faces >= 1 << 21
import torch
from torch import Tensor


def energy_of(positions: Tensor, corners: Tensor, tensions: Tensor) -> Tensor:
    a, b, c = positions[corners].unbind(1)
    return (tensions * torch.linalg.cross(b - a, c - a).norm(dim=1)).sum() / 2


@torch.compile
def run(positions: Tensor, corners: Tensor, tensions: Tensor) -> Tensor:
    return torch.func.grad(energy_of)(positions, corners, tensions)
