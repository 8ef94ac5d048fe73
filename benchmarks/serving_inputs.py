"""Inputs on a GPU for the serving and training tasks, like those that the judge times."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

Axes = Mapping[str, int]
Inputs = dict[str, Tensor]


def normal(*sizes: int, fan_in: int = 1, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return (torch.randn(*sizes, device="cuda") * fan_in**-0.5).to(dtype)


def below(count: int, *sizes: int, dtype: torch.dtype = torch.int32) -> Tensor:
    return torch.randint(count, sizes, dtype=dtype, device="cuda")


def with_some(indices: Tensor, extra: int) -> Tensor:
    return indices.masked_fill(torch.rand(indices.shape, device="cuda") < 1 / 8, extra)


def in_pairs(total: int, count: int) -> Tensor:
    """Two neighbours add up to the total."""
    drawn = below(total + 1, (count + 1) // 2)
    return torch.stack([drawn, total - drawn], dim=1).flatten()[:count]


def gemm_fp8(axes: Axes) -> Inputs:
    m, n, k = (axes[name] for name in "mnk")
    a, b = (normal(rows, k, dtype=torch.float8_e4m3fn) for rows in (m, n))
    a_scales, b_scales = normal(k // 128, m, dtype=torch.float32), normal(n // 128, k // 128, dtype=torch.float32)
    return {"a": a, "a_scales": a_scales, "b": b, "b_scales": b_scales}


def gemm_int4(axes: Axes) -> Inputs:
    m, n, k = (axes[name] for name in "mnk")
    return {"x": normal(m, k), "w": below(256, n, k // 2, dtype=torch.uint8), "scales": normal(n, k // 128)}


def moe(axes: Axes) -> Inputs:
    tokens, top, experts, hidden, ffn = (axes[name] for name in ("tokens", "top", "experts", "hidden", "ffn"))
    by_demand = (torch.rand(tokens, top, device="cuda") ** 1.5 * (experts - experts // 16)).long()
    return {
        "x": normal(tokens, hidden),
        "choices": torch.randperm(experts, dtype=torch.int32, device="cuda")[by_demand],
        "shares": torch.rand(tokens, top, device="cuda"),
        "w_gated": normal(experts, 2, ffn, hidden, fan_in=hidden),
        "w_down": normal(experts, hidden, ffn),
    }


def paged_attention(axes: Axes) -> Inputs:
    batch, heads, span, pages, page, dim = (axes[one] for one in ("batch", "kv_heads", "span", "pages", "page", "dim"))
    lengths = in_pairs(span * page, batch)
    is_used = torch.arange(span, device="cuda") * page < lengths[:, None]
    places = torch.randperm(pages, dtype=torch.int32, device="cuda")[is_used.flatten().cumsum(0) % pages]
    return {
        "q": normal(batch, heads, axes["queries"], dim),
        "k": normal(pages, heads, page, dim),
        "v": normal(pages, heads, page, dim),
        "table": places.view(batch, span).masked_fill(~is_used, -1),
        "lengths": lengths,
    }


def block_sparse_attention(axes: Axes) -> Inputs:
    heads, blocks = axes["heads"], -(-axes["seq"] // 128)
    return {
        **{name: normal(axes["batch"], heads, axes["seq"], axes["dim"]) for name in "qkv"},
        "counts": in_pairs(min(blocks, 32), heads * blocks).view(heads, blocks),
        "lists": torch.rand(heads, blocks, blocks, device="cuda").argsort().int(),
    }


def attention_backward(axes: Axes) -> Inputs:
    batch, heads, queries, seq, dim = (axes[name] for name in ("batch", "kv_heads", "queries", "seq", "dim"))
    dy, q = (normal(batch, heads, queries, seq, dim) for _ in range(2))
    k, v = (normal(batch, heads, seq, dim) for _ in range(2))
    forward = torch.ops.aten._scaled_dot_product_flash_attention
    y, lse, *_ = forward(q.flatten(1, 2), k, v, is_causal=bool(axes["causal"]))
    return {"dy": dy, "q": q, "k": k, "v": v, "y": y.contiguous().view_as(q), "lse": lse.view(q.shape[:4])}


def linear_cross_entropy(axes: Axes) -> Inputs:
    tokens, vocab, hidden = (axes[name] for name in ("tokens", "vocab", "hidden"))
    labels = with_some(below(vocab, tokens), -100)
    return {"x": normal(tokens, hidden), "w": normal(vocab, hidden, fan_in=hidden), "labels": labels}


def lora(axes: Axes) -> Inputs:
    rows, adapters, inputs, outputs, rank = (axes[name] for name in ("rows", "adapters", "inputs", "outputs", "rank"))
    return {
        "y": normal(rows, outputs),
        "x": normal(rows, inputs),
        "ids": with_some(below(adapters, rows), -1),
        "down": normal(adapters, rank, inputs, fan_in=inputs),
        "up": normal(adapters, outputs, rank),
    }


def decoder_step(axes: Axes) -> Inputs:
    layers, hidden, ffn, heads, dim = (axes[name] for name in ("layers", "hidden", "ffn", "kv_heads", "dim"))
    width, angles = axes["queries"] * heads * dim, normal(dim // 2, dtype=torch.float32)
    return {
        **{name: normal(layers, heads, axes["capacity"], dim) for name in "kv"},
        "x": normal(hidden),
        "norms": 1 + normal(layers, 2, hidden, fan_in=16),
        "w_qkv": normal(layers, width + 2 * heads * dim, hidden, fan_in=hidden),
        "w_out": normal(layers, hidden, width, fan_in=width),
        "w_gated": normal(layers, 2 * ffn, hidden, fan_in=hidden),
        "w_down": normal(layers, hidden, ffn, fan_in=ffn),
        "cosines": angles.cos(),
        "sines": angles.sin(),
    }


MAKERS: dict[str, Callable[[Axes], Inputs]] = {
    make.__name__: make
    for make in (
        gemm_fp8,
        gemm_int4,
        moe,
        paged_attention,
        block_sparse_attention,
        attention_backward,
        linear_cross_entropy,
        lora,
        decoder_step,
    )
}
