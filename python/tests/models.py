"""A transformer block with the habits of Hugging Face's, and operators that are nearly its own."""

import torch
from torch import nn


class Norm(nn.Module):
    def __init__(self, width, eps=1e-6):
        super().__init__()
        self.gain, self.eps = nn.Parameter(1 + torch.randn(width) / 4), eps

    def forward(self, states):
        wide = states.float()
        return self.gain * (wide / (wide.square().mean(-1, keepdim=True) + self.eps).sqrt()).to(states.dtype)


class OffsetNorm(Norm):
    def forward(self, states):
        return super().forward(states) + states


class FeedForward(nn.Module):
    def __init__(self, width, activation):
        super().__init__()
        self.up, self.gate, self.down = nn.Linear(width, 48), nn.Linear(width, 48), nn.Linear(48, width)
        self.activation = activation

    def forward(self, x):
        return self.down(self.up(x) * self.activation(self.gate(x)))


def swap_halves(x):
    first, second = x.chunk(2, -1)
    return torch.cat([-second, first], -1)


def turn(q, k, cos, sin, head_dimension=1):
    cos, sin = cos.unsqueeze(head_dimension), sin.unsqueeze(head_dimension)
    return q * cos + swap_halves(q) * sin, k * cos + swap_halves(k) * sin


def turn_into_new_memory(q, k, cos, sin):
    return tuple(x.contiguous() for x in turn(q, k, cos, sin))


def as_module(function):
    """As Hugging Face's `kernels` wraps a function."""

    class Wrapper(nn.Module):
        def forward(self, q, k, cos, sin):
            return function(q, k, cos, sin)

    return Wrapper()


turn_heads = turn


class Turning(nn.Module):
    def __init__(self):
        super().__init__()
        self.child = nn.Identity()

    def forward(self, q, cos, sin):
        return turn_heads(q, q, cos, sin)


class Attention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.q, self.k = nn.Linear(width, width), nn.Linear(width, width // 2)

    def forward(self, x, tables, mask=None):
        q, k = (projection(x).unflatten(-1, (-1, 16)).transpose(1, 2) for projection in (self.q, self.k))
        q, k = turn(q, k, *tables)
        k = k.repeat(1, 2, 1, 1)
        return nn.functional.scaled_dot_product_attention(q, k, k, mask).transpose(1, 2).flatten(2)


class Block(nn.Module):
    def __init__(self, width=64):
        super().__init__()
        self.first, self.attention = Norm(width), Attention(width)
        self.second, self.feed = Norm(width), FeedForward(width, nn.SiLU())
        self.dropout = nn.Dropout()

    def forward(self, x, tables):
        x = x + self.attention(self.first(x), tables)
        return x + self.dropout(self.feed(self.second(x)))


def block_with_inputs(device, dtype, batch=2, seq=9):
    torch.manual_seed(0)
    angles = torch.randn(1, seq, 8).repeat(1, 1, 2)
    x, cos, sin = (tensor.to(device, dtype) for tensor in (torch.randn(batch, seq, 64), angles.cos(), angles.sin()))
    return Block().to(device, dtype).eval(), x, (cos, sin)


class Experts(nn.Module):
    def __init__(self, activation, is_dropped=lambda chosen: chosen >= 4):
        super().__init__()
        self.router, self.activation, self.is_dropped = nn.Linear(32, 4, bias=False), activation, is_dropped
        self.gated, self.down = nn.Parameter(torch.randn(4, 96, 32) / 6), nn.Parameter(torch.randn(4, 32, 48) / 7)

    def forward(self, x):
        shares, choices = self.router(x).float().softmax(-1).topk(2)
        chosen, slots = choices.flatten().sort()
        ends = torch.histc(chosen.float(), 4, 0, 3).cumsum(0, dtype=torch.int32)
        gated = torch._grouped_mm(x[slots // 2], self.gated.mT, ends)
        results = torch._grouped_mm(self.activation(*gated.chunk(2, -1)), self.down.mT, ends)
        results = results.masked_fill(self.is_dropped(chosen)[:, None], 0) * shares.flatten()[slots][:, None]
        rows = torch.empty_like(slots).index_put_([slots], torch.arange(len(slots), device=x.device))
        return results[rows].view(len(x), 2, -1).sum(1).to(x.dtype)
