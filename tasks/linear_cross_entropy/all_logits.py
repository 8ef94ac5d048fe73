"""torch.compile of the usual code, which holds all logits. It compiles anew for each size, so it skips small ones."""

# hone: arch sm_80+
# hone: require tokens >= 1024 && vocab >= 1024 && hidden >= 256
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


@torch.compile
def loss_of(x: Tensor, w: Tensor, labels: Tensor) -> Tensor:
    return cross_entropy((x @ w.t()).float(), labels.long())


def run(x: Tensor, w: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
    leaves = x.detach().requires_grad_(), w.detach().requires_grad_()
    with torch.enable_grad():
        loss = loss_of(*leaves, labels)
    return loss.detach().view(1), *torch.autograd.grad(loss, leaves)
