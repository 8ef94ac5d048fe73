"""torch.compile of the layers. It compiles anew for each size, so it skips small ones."""

# hone: arch sm_80+
# hone: require rows >= 262144
import torch
from torch import Tensor
from torch.nn.functional import linear


@torch.compile
def run(x: Tensor, weights: Tensor, biases: Tensor) -> Tensor:
    for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
        x = linear(x, weight, bias).relu()
    return linear(x, weights[-1], biases[-1])
