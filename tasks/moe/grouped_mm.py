"""torch.compile around two grouped products. It compiles anew for each size, so it skips small ones."""

# hone: arch sm_90
# hone: require tokens * hidden * ffn >= 1 << 30
import torch
from torch import Tensor
from torch.nn.functional import silu


@torch.compile
def run(x: Tensor, choices: Tensor, shares: Tensor, w_gated: Tensor, w_down: Tensor) -> Tensor:
    sorted_choices, slots = choices.flatten().sort()
    experts = torch.arange(len(w_down), dtype=choices.dtype, device=x.device)
    ends = torch.searchsorted(sorted_choices, experts, right=True, out_int32=True)
    gate, up = torch._grouped_mm(x[slots // choices.shape[1]], w_gated.flatten(1, 2).mT, ends).chunk(2, dim=1)
    results = torch._grouped_mm(silu(gate) * up, w_down.mT, ends)
    rows = torch.empty_like(slots).scatter_(0, slots, torch.arange(len(slots), device=x.device))
    return (results[rows.view_as(choices)] * shares[..., None]).sum(1).to(x.dtype)
