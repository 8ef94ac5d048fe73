"""Functions of the kinds that models run between their matrix products, each with example arguments."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def geglu(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, dim=-1)
    return F.gelu(gate, approximate="tanh") * up


def clamped_swiglu(x: Tensor) -> Tensor:
    gate, up = x[:, ::2].clamp(max=7.0), x[:, 1::2].clamp(-7.0, 7.0)
    return gate * torch.sigmoid(1.702 * gate) * (up + 1)


def add_rmsnorm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    total = x + residual
    wide = total.float()
    return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6) * (1 + weight.float())).to(x.dtype), total


def norm_and_rotate(q: Tensor, weight: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    normed = F.rms_norm(q, weight.shape, weight, 1e-6).transpose(1, 2)
    low, high = normed.chunk(2, dim=-1)
    return (normed * cos + torch.cat((-high, low), dim=-1) * sin).contiguous()


def rotate_pairs(q: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    even, odd = q[..., 0::2], q[..., 1::2]
    return torch.stack((even * cos - odd * sin, odd * cos + even * sin), dim=-1).flatten(-2)


def embed_and_norm(tokens: Tensor, table: Tensor, places: Tensor, weight: Tensor) -> Tensor:
    return F.layer_norm(F.embedding(tokens, table) + places, weight.shape, weight)


def shifted_windows(x: Tensor, weight: Tensor) -> Tensor:
    batch, height, width, channels = x.shape
    shifted = F.layer_norm(x, weight.shape, weight).roll((-4, -4), (1, 2))
    return shifted.view(batch, height // 8, 8, width // 8, 8, channels).transpose(2, 3).contiguous()


def upsample_and_join(x: Tensor, skip: Tensor) -> Tensor:
    return torch.cat((F.interpolate(x, scale_factor=2), skip), dim=1)


def adam_step(weight: Tensor, gradient: Tensor, mean: Tensor, power: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    mean, power = 0.9 * mean + 0.1 * gradient, 0.999 * power.abs() + 0.001 * gradient * gradient
    return weight - 1e-3 * mean / (power.sqrt() + 1e-8), mean, power


def modulated_norm(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:]) * (1 + scale[:, None]) + shift[:, None]


def group_norm_silu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.silu(F.group_norm(x, 32, weight, bias))


def channel_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    centred = x - x.mean(1, keepdim=True)
    normed = centred / torch.sqrt(centred.pow(2).mean(1, keepdim=True) + 1e-6)
    return normed * weight[:, None, None] + bias[:, None, None]


def response_norm(x: Tensor, gain: Tensor) -> Tensor:
    size = torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True)
    return gain * x * size / (size.mean(-1, keepdim=True) + 1e-6) + x


def capped_log_probabilities(logits: Tensor, labels: Tensor) -> Tensor:
    return F.log_softmax(30 * torch.tanh(logits.float() / 30), dim=-1).gather(1, labels[:, None])


def distillation_loss(student: Tensor, teacher: Tensor) -> Tensor:
    target = F.softmax(teacher.float() / 2, dim=-1)
    return -(target * F.log_softmax(student.float() / 2, dim=-1)).sum(-1)


def sampling_probabilities(logits: Tensor, temperature: Tensor) -> Tensor:
    return F.softmax(logits * torch.exp(-0.1 * temperature[:, None]), dim=-1)


def causal_conv(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.silu(F.conv1d(F.pad(x, (3, 0)), weight, bias, groups=x.shape[1]))


def depthwise_7x7(x: Tensor, weight: Tensor) -> Tensor:
    return F.conv2d(x, weight, padding=3, groups=x.shape[1])


def relu_pool(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return F.max_pool2d(F.relu(x * scale[:, None, None] + shift[:, None, None]), 3, 2, 1)


def quantize_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-6) / 127
    return torch.round(x.float() / scale).to(torch.int8), scale


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    weights = (mask > 0)[:, :, None].float()
    return F.normalize((x * weights).sum(1) / weights.sum(1).clamp(min=1), dim=-1)


def bf16(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.bfloat16)


def f32(*shape: int) -> Tensor:
    return torch.randn(shape)


EXAMPLES: dict[Callable[..., Any], Callable[[], tuple[Tensor, ...]]] = {
    geglu: lambda: (bf16(4096, 28672),),
    clamped_swiglu: lambda: (bf16(16384, 5760),),
    add_rmsnorm: lambda: (bf16(8192, 3584), bf16(8192, 3584), bf16(3584)),
    norm_and_rotate: lambda: (bf16(4, 2048, 32, 128), bf16(128), bf16(2048, 128), bf16(2048, 128)),
    rotate_pairs: lambda: (bf16(4, 32, 4096, 128), bf16(4096, 64), bf16(4096, 64)),
    embed_and_norm: lambda: (torch.randint(30522, (96, 512)), bf16(30522, 768), bf16(512, 768), bf16(768)),
    shifted_windows: lambda: (bf16(48, 64, 64, 128), bf16(128)),
    upsample_and_join: lambda: (bf16(8, 640, 32, 32), bf16(8, 320, 64, 64)),
    adam_step: lambda: (f32(1 << 25), f32(1 << 25), f32(1 << 25), f32(1 << 25)),
    modulated_norm: lambda: (bf16(32, 1024, 1152), bf16(32, 1152), bf16(32, 1152)),
    group_norm_silu: lambda: (bf16(8, 320, 128, 128), bf16(320), bf16(320)),
    channel_norm: lambda: (f32(64, 96, 56, 56), f32(96), f32(96)),
    response_norm: lambda: (bf16(64, 28, 28, 768), bf16(768)),
    capped_log_probabilities: lambda: (bf16(1024, 256000), torch.randint(256000, (1024,))),
    distillation_loss: lambda: (bf16(1024, 128256), bf16(1024, 128256)),
    sampling_probabilities: lambda: (f32(64, 151936), f32(64)),
    causal_conv: lambda: (bf16(8, 4096, 2048), bf16(4096, 1, 4), bf16(4096)),
    depthwise_7x7: lambda: (bf16(64, 192, 56, 56), bf16(192, 1, 7, 7)),
    relu_pool: lambda: (bf16(128, 64, 112, 112), bf16(64), bf16(64)),
    quantize_rows: lambda: (bf16(8192, 8192),),
    masked_mean: lambda: (bf16(128, 512, 768), f32(128, 512)),
}
