"""cuDNN's backward pass, through PyTorch. It plans anew for each size, so it skips small ones."""

# hone: arch sm_80+
# hone: require seq >= 2048 && batch * kv_heads >= 8
import torch
from torch import Tensor


def run(
    dy: Tensor, q: Tensor, k: Tensor, v: Tensor, y: Tensor, lse: Tensor, causal: int, scale: float
) -> tuple[Tensor, Tensor, Tensor]:
    seq, unused_seed = q.shape[3], torch.empty((), dtype=torch.int64, device=q.device)
    tensors = dy.flatten(1, 2), q.flatten(1, 2), k, v, y.flatten(1, 2), lse.flatten(1, 2)[..., None]
    dq, dk, dv = torch.ops.aten._scaled_dot_product_cudnn_attention_backward(
        *tensors, unused_seed, unused_seed, None, None, None, seq, seq, 0.0, bool(causal), scale=scale
    )
    return dq.view_as(q), dk, dv
