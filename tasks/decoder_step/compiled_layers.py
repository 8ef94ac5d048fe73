"""torch.compile of a layer, with all layers replayed as one CUDA graph. It skips small sizes."""

# hone: arch sm_80+
# hone: require layers * hidden * ffn >= 1 << 26
import torch
from torch import Tensor
from torch.nn.functional import rms_norm, scaled_dot_product_attention, silu

graphs: dict[object, tuple[torch.cuda.CUDAGraph, Tensor]] = {}


@torch.compile
def layer(
    x: Tensor, tensors: list[Tensor], cosines: Tensor, sines: Tensor, seq: int, eps: float, scale: float
) -> Tensor:
    k, v, norms, w_qkv, w_out, w_gated, w_down = tensors
    kv_heads, _, dim = k.shape
    heads = (rms_norm(x, [x.shape[1]], norms[0], eps) @ w_qkv.t()).view(-1, dim)
    a, b = heads[:-kv_heads].chunk(2, dim=1)
    turned = torch.cat([a * cosines - b * sines, b * cosines + a * sines], dim=1).to(x.dtype)
    k[:, seq - 1], v[:, seq - 1] = turned[-kv_heads:], heads[-kv_heads:]
    q = turned[:-kv_heads].view(1, kv_heads, -1, dim)
    x = x + scaled_dot_product_attention(q, k[None, :, :seq], v[None, :, :seq], scale=scale).reshape(1, -1) @ w_out.t()
    gate, up = (rms_norm(x, [x.shape[1]], norms[1], eps) @ w_gated.t()).chunk(2, dim=1)
    return x + (silu(gate) * up) @ w_down.t()


def run(
    k: Tensor,
    v: Tensor,
    x: Tensor,
    norms: Tensor,
    w_qkv: Tensor,
    w_out: Tensor,
    w_gated: Tensor,
    w_down: Tensor,
    cosines: Tensor,
    sines: Tensor,
    seq: int,
    eps: float,
    scale: float,
) -> Tensor:
    stacked = k, v, norms, w_qkv, w_out, w_gated, w_down

    def all_layers() -> Tensor:
        y = x[None]
        for tensors in zip(*stacked, strict=True):
            y = layer(y, [one.detach() for one in tensors], cosines, sines, seq, eps, scale)
        return y[0]

    key = (*((one.data_ptr(), one.shape) for one in (x, cosines, sines, *stacked)), seq, eps, scale)
    if key not in graphs:
        all_layers()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            graphs[key] = graph, all_layers()
    graph, result = graphs[key]
    graph.replay()
    return result
