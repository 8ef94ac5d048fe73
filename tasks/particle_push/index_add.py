"""torch.compile of gathers and `index_add`. It compiles anew for each size, so it skips small ones."""

# hone: arch sm_70+
# hone: require particles >= 1 << 22
from collections.abc import Iterator

import torch
from torch import Tensor


def nodes_around(x: Tensor, y: Tensor, nx: int, ny: int) -> Iterator[tuple[Tensor, Tensor]]:
    left, top = x.floor(), y.floor()
    for col, across in ((left, left + 1 - x), (left + 1, x - left)):
        for row, down in ((top, top + 1 - y), (top + 1, y - top)):
            yield row.int() % ny * nx + col.int() % nx, across * down


@torch.compile
def run(positions: Tensor, velocities: Tensor, field: Tensor, dt: float, turn: float) -> Tensor:
    ny, nx, _ = field.shape
    nodes = nodes_around(*positions.unbind(1), nx, ny)
    kick = dt / 2 * sum(weight[:, None] * field.view(-1, 2)[node] for node, weight in nodes)
    sine = 2 * turn / (1 + turn * turn)
    kicked = velocities + kick
    velocities.copy_((1 - turn * sine) * kicked + sine * torch.stack([kicked[:, 1], -kicked[:, 0]], 1) + kick)
    positions += dt * velocities
    charge = field.new_zeros(ny * nx)
    for node, weight in nodes_around(*positions.unbind(1), nx, ny):
        charge.index_add_(0, node, weight)
    return charge.view(ny, nx)
