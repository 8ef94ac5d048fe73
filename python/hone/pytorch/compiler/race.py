"""Times a region's kernel against Inductor's code for it, each called from Inductor's own wrapper."""

import functools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from ...errors import HoneError
from ..stopwatch import now, times_us
from ..tracing import run_of
from ..values import is_near, random_like
from .cuda_graph import captured, on_side_stream
from .program import Program

_ROUNDS = 15
_ROUND_US = 5000
_MOST_INPUT_SETS = 64
_CALLS_FOR_HOST_TIME = 8

Compiled = Callable[..., Sequence[Tensor]]


@dataclass(frozen=True)
class Cost:
    """Of one call. Other programs can only add time, and the outcome is stored, so each is the best of its rounds."""

    device_us: float
    host_us: float


def race(program: Program, kernel: Callable[..., Any]) -> list[Cost]:
    """Inductor's first. Raises a HoneError if their results differ."""
    inputs = _inputs_of(program)
    reference = run_of(program.source)

    def original(*values: Any) -> list[Tensor]:
        return [output.contiguous() for output in reference(*values)]

    def compiled(function: Callable[..., Any]) -> Compiled:
        graph = make_fx(lambda *tensors: function(*tensors, *program.sizes.values()), tracing_mode="fake")(*inputs)
        run: Compiled = torch._inductor.compile(graph, inputs)
        return run

    theirs, ours = rivals = [compiled(original), compiled(kernel)]
    coarsest = max(torch.finfo(one.dtype).eps for one in (*program.inputs, *program.outputs) if one.dtype != torch.bool)
    if not all(
        is_near(mine, expected, coarsest) for mine, expected in zip(ours(*inputs), theirs(*inputs), strict=True)
    ):
        raise HoneError("its exported kernel does not give Inductor's results")
    if program.device.type == "cuda":
        return _costs_on_gpu(rivals, inputs, program)
    calls = [functools.partial(rival, *inputs) for rival in rivals]
    return [Cost(min(times), 0) for times in times_us(calls, program.device, _ROUNDS, _ROUND_US)]


def _inputs_of(program: Program) -> list[Tensor]:
    return random_like(
        torch.empty_strided(one.shape_at(program.sizes), one.strides, dtype=one.dtype, device=program.device)
        for one in program.inputs
    )


def _costs_on_gpu(rivals: Sequence[Compiled], inputs: list[Tensor], program: Program) -> list[Cost]:
    """The device's time is that in a CUDA graph, on more inputs than the cache holds, as a model's weights are."""
    device = program.device
    cached = torch.cuda.get_device_properties(device).L2_cache_size / sum(one.nbytes for one in inputs)
    sets = [inputs, *(_inputs_of(program) for _ in range(min(math.ceil(2 * cached), _MOST_INPUT_SETS) - 1))]

    def call_on_all(rival: Compiled) -> None:
        for tensors in sets:
            rival(*tensors)

    def host_us(rival: Compiled) -> float:
        start = now(device)
        for _ in range(_CALLS_FOR_HOST_TIME):
            rival(*inputs)
        return (time.perf_counter() - start) * 1e6 / _CALLS_FOR_HOST_TIME

    with torch.cuda.device(device):
        with on_side_stream(device):
            for rival in rivals:
                rival(*inputs)
            graphs = [captured(functools.partial(call_on_all, rival))[0] for rival in rivals]
        replays_us = times_us([graph.replay for graph in graphs], device, _ROUNDS, _ROUND_US)
        return [
            Cost(min(times) / len(sets), min(host_us(rival) for _ in range(5)))
            for rival, times in zip(rivals, replays_us, strict=True)
        ]
