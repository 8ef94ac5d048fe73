"""cuDNN's attention, through PyTorch. It plans anew for each size and refuses a length of 1, so it skips short ones."""

# hone: arch sm_80+
# hone: require seq >= 512
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention


def run(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: int, scale: float) -> torch.Tensor:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return scaled_dot_product_attention(q, k, v, is_causal=bool(causal), scale=scale)
