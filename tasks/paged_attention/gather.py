"""PyTorch has no paged attention, so torch.compile gathers each sequence's pages first. It skips small sizes."""

# hone: arch sm_80+
# hone: require batch * span * page >= 1 << 17 && pages >= 1024
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


@torch.compile
def run(
    q: Tensor, k: Tensor, v: Tensor, table: Tensor, lengths: Tensor, scale: float, k_scale: float, v_scale: float
) -> Tensor:
    is_used = torch.arange(table.shape[1] * k.shape[2], device=q.device) < lengths[:, None, None, None]
    pages = table.clamp(0, len(k) - 1)
    keys, values = (torch.where(is_used.mT, one.to(q.dtype)[pages].transpose(1, 2).flatten(2, 3), 0) for one in (k, v))
    # A sequence of no keys sees one of zeros.
    is_seen = is_used | (lengths[:, None, None, None] == 0)
    return scaled_dot_product_attention(q, keys, values, is_seen, scale=scale * k_scale) * v_scale
