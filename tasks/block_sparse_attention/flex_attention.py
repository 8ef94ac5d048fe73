"""flex_attention, with the listed blocks as full ones. It compiles anew for each size, so it skips small ones."""

# hone: arch sm_80+
# hone: require seq >= 4096 && batch * heads >= 16
import functools

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import BlockMask, flex_attention

compiled = torch.compile(flex_attention)


@functools.cache
def no_blocks(heads: int, blocks: int, device: torch.device) -> tuple[Tensor, Tensor]:
    counts = torch.zeros(1, heads, blocks, dtype=torch.int32, device=device)
    return counts, counts.new_zeros(1, heads, blocks, blocks)


def run(q: Tensor, k: Tensor, v: Tensor, counts: Tensor, lists: Tensor, scale: float) -> Tensor:
    partial, seq = no_blocks(*counts.shape, q.device), q.shape[2]
    mask = BlockMask.from_kv_blocks(*partial, counts[None], lists[None], seq_lengths=(seq, seq), compute_q_blocks=False)
    result: Tensor = compiled(q, k, v, block_mask=mask, scale=scale)
    return result
