#!/usr/bin/env python3
"""Times stock models with random weights: eager, under torch.compile and under hone.compile. It needs transformers.

The sides take turns, by the wall clock. Under a compiler, transformers gives attention a dense mask where in eager mode
it sets `is_causal`. Unless `--stock-masks` is given, all sides get the flag.
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn

import hone
from hone.pytorch.stopwatch import times_us

HEADS = {"num_attention_heads": 32, "num_key_value_heads": 8}
LLAMA = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16, "vocab_size": 128256, **HEADS}
QWEN = {"hidden_size": 1024, "intermediate_size": 3072, "num_hidden_layers": 28, "num_attention_heads": 16}
CONFIGS: dict[str, dict[str, int]] = {
    "llama": {**LLAMA, "tie_word_embeddings": True},
    "qwen3": {**QWEN, "num_key_value_heads": 8, "tie_word_embeddings": True},
    "gemma2": {},
    "mixtral": {"hidden_size": 1024, "intermediate_size": 2048, "num_hidden_layers": 8, **HEADS},
    "gpt2": {},
    "bert": {},
    "vit": {},
    "resnet": {},
}
TAKES_IMAGES = ("vit", "resnet")
TRAINING_STEPS = 20
PROMPT, CACHED = 128, 512


@dataclass
class Side:
    name: str
    model: Callable[..., Any]
    step: Callable[[], Tensor]
    first_s: float = 0

    def start(self) -> Tensor:
        """The first call's result."""
        started = time.perf_counter()
        result = self.step().float()
        self.first_s = time.perf_counter() - started
        return result


def model_of(name: str, options: argparse.Namespace) -> nn.Module:
    layers = {"num_hidden_layers": options.layers} if options.layers and name != "resnet" else {}
    config = transformers.AutoConfig.for_model(name, **{**CONFIGS[name], **layers})
    if name != "resnet" and not options.stock_masks and options.job != "decode":
        # An implementation without a function for masks gets none.
        transformers.AttentionInterface.register("unmasked", transformers.AttentionInterface()["sdpa"])
        config._attn_implementation = "unmasked"
    kind = transformers.AutoModel if name in ("bert", *TAKES_IMAGES) else transformers.AutoModelForCausalLM
    torch.manual_seed(0)
    with torch.device(options.device):
        model: nn.Module = kind.from_config(config, dtype=getattr(torch, options.dtype))
    # A new batch norm scales by 1 - 5e-6. Fused with a residual sum, that breaks each tie of the rounding the same way.
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d) and norm.running_var is not None:
            norm.running_var.uniform_(0.5, 1.5)
    return model.train(options.job == "train")


def inputs_of(model: nn.Module, options: argparse.Namespace) -> Tensor:
    """A model with a shorter context, or one of images, gets a larger batch of about as many tokens."""
    config, tokens = model.config, options.batch * options.length
    if config.model_type in TAKES_IMAGES:
        images = tokens // 128 if options.batch > 1 else 1
        return torch.randn(images, 3, 224, 224, dtype=model.dtype, device=model.device)
    length = min(options.length, config.max_position_embeddings)
    return torch.randint(config.vocab_size, (tokens // length if options.batch > 1 else 1, length), device=model.device)


def compilers(options: argparse.Namespace) -> dict[str, Callable[[Callable[..., Any]], Any]]:
    mode = "reduce-overhead" if options.job == "decode" else None
    return {
        "eager": lambda model: model,
        "torch.compile": lambda model: torch.compile(model, mode=mode),
        "hone.compile": lambda model: hone.compile(model, budget=options.budget),
    }


def forward_sides(model: nn.Module, options: argparse.Namespace) -> tuple[list[Side], Tensor]:
    """With the first sequence's or image's results in f32."""
    inputs = inputs_of(model, options)
    truth = copy.deepcopy(model).float()(inputs[:1].float() if inputs.is_floating_point() else inputs[:1])[0]

    def side(name: str, rival: Callable[..., Any]) -> Side:
        return Side(name, rival, lambda: rival(inputs)[0][:1])

    return [side(name, compile_(model)) for name, compile_ in compilers(options).items()], truth


def decoding_sides(model: nn.Module, options: argparse.Namespace) -> tuple[list[Side], Tensor]:
    """A step takes one token, and chooses the next. Each side has a static cache of its own."""
    prompt = torch.randint(model.config.vocab_size, (1, PROMPT + 1), device=model.device)

    def side(name: str, rival: Callable[..., Any]) -> Side:
        cache, token, steps = transformers.StaticCache(model.config, max_cache_len=CACHED), prompt[:, -1:].clone(), 0
        model(prompt[:, :-1], past_key_values=cache)

        def step() -> Tensor:
            nonlocal steps
            if (steps := steps + 1) % (CACHED - PROMPT) == 0:
                cache.reset()
            logits: Tensor = rival(token, past_key_values=cache).logits[:, -1]
            token.copy_(logits.argmax(-1, keepdim=True))
            return logits

        return Side(name, rival, step)

    truth = copy.deepcopy(model).float()(prompt).logits[:, -1]
    return [side(name, compile_(model)) for name, compile_ in compilers(options).items()], truth


def training_sides(model: nn.Module, options: argparse.Namespace) -> list[Side]:
    """A step has the loss, the gradients and AdamW. Each side trains a copy, and returns no logits."""
    tokens = inputs_of(model, options)

    def side(name: str, own: nn.Module, compile_: Callable[[Callable[..., Any]], Any]) -> Side:
        loss_of = compile_(lambda tokens: own(tokens, labels=tokens, use_cache=False).loss)
        optimizer = torch.optim.AdamW(own.parameters(), 1e-4, fused=True)

        def step() -> Tensor:
            loss: Tensor = loss_of(tokens)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            return loss.detach()

        return Side(name, loss_of, step)

    sides = [side(name, copy.deepcopy(model), compile_) for name, compile_ in compilers(options).items()]
    if options.liger:
        from liger_kernel.transformers import _apply_liger_kernel_to_instance

        # Its rotary embedding would replace the other sides' too.
        _apply_liger_kernel_to_instance(own := copy.deepcopy(model), rope=False)
        sides.append(side("Liger", own, lambda function: function))
    return sides


def losses_and_memory(side: Side, device: torch.device) -> str:
    first = side.start()
    held = torch.accelerator.memory_allocated() if device.type != "cpu" else 0
    if held:
        torch.accelerator.reset_peak_memory_stats()
    losses = [first, *(side.step() for _ in range(TRAINING_STEPS - 1))]
    peak = f", {(torch.accelerator.max_memory_allocated() - held) / 1e9:.1f} GB for a step" if held else ""
    return f"losses {' '.join(f'{float(loss):.3f}' for loss in losses)}{peak}"


def measure(name: str, options: argparse.Namespace) -> float:
    """Prints a line for each side, and returns the ratio to the faster of eager and torch.compile."""
    torch.compiler.reset()
    model, device = model_of(name, options), torch.device(options.device)
    if options.job == "train":
        sides = training_sides(model, options)
        notes = [losses_and_memory(side, device) for side in sides]
    else:
        sides, truth = (decoding_sides if options.job == "decode" else forward_sides)(model, options)
        notes = [f"error {float((side.start() - truth).norm() / truth.norm()):.1e}" for side in sides]
    medians_us = medians_of(sides, device, options.rounds)
    for side, time_us, note in zip(sides, medians_us, notes, strict=True):
        print(f"{name} {side.name}: {time_us / 1e3:,.3f} ms, first call {side.first_s:.0f} s, {note}")
    ratio, weights = min(medians_us[:2]) / medians_us[2], sum(weight.nbytes for weight in model.parameters())
    rate = f", weights at {weights / medians_us[2] / 1e3:,.0f} GB/s" if options.job == "decode" else ""
    print(f"{name}: {ratio:.2f}x{rate}\n{hone.report(sides[2].model)}", flush=True)
    return ratio


def medians_of(sides: list[Side], device: torch.device, rounds: int) -> list[float]:
    """After the calls that it takes until a CUDA graph is replayed."""
    for side in sides * 8:
        side.step()
    return list(map(statistics.median, times_us([side.step for side in sides], device, rounds, 2e5)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(CONFIGS), help=f"of {', '.join(CONFIGS)}; by default all")
    parser.add_argument("--job", choices=("forward", "decode", "train"), default="forward")
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--length", type=int, default=2048)
    parser.add_argument("--layers", type=int, help="in place of each model's own number")
    parser.add_argument("--stock-masks", action="store_true", help="leave the masks to transformers")
    parser.add_argument("--liger", action="store_true", help="train with liger-kernel too")
    parser.add_argument("--budget", type=float, default=180)
    parser.add_argument("--rounds", type=int, default=12)
    options = parser.parse_args()
    torch.set_grad_enabled(options.job == "train")
    print(f"Geometric mean: {statistics.geometric_mean(measure(name, options) for name in options.models):.2f}x")


if __name__ == "__main__":
    main()
