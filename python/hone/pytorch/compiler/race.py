"""Times a region's kernel against Inductor's code for it, each called from Inductor's own wrapper."""

import functools
import itertools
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
_COPIED_BYTES = 1 << 28

Compiled = Callable[..., Sequence[Tensor]]


@dataclass(frozen=True)
class Cost:
    """Of one call. Other programs can only add time, and the outcome is stored, so each is the best of its rounds."""

    device_us: float
    host_us: float


class Race:
    def __init__(self, program: Program) -> None:
        """Has Inductor compile the region."""
        reference = run_of(program.source)
        self._program = program
        self._theirs = self._compiled(lambda *values: [output.contiguous() for output in reference(*values)])

    def inductors_us_at_limit(self) -> float | None:
        """Its time on a GPU, if it moves the region's bytes as fast as a copy would."""
        program = self._program
        if program.device.type != "cuda":
            return None
        [cost] = _costs_on_gpu([self._theirs], program)
        return cost.device_us if cost.device_us <= program.bytes_moved * _copying_us_per_byte(program.device) else None

    def against(self, kernel: Callable[..., Any]) -> list[Cost]:
        """Inductor's first. Raises a HoneError if their results differ."""
        program, inputs = self._program, _inputs_of(self._program)
        theirs, ours = rivals = [self._theirs, self._compiled(kernel)]
        reals = [one.dtype for one in (*program.inputs, *program.outputs) if one.dtype.is_floating_point]
        coarsest = max(torch.finfo(dtype).eps for dtype in reals)
        if not all(is_near(*pair, coarsest) for pair in zip(ours(*inputs), theirs(*inputs), strict=True)):
            raise HoneError("its kernel does not give Inductor's results")
        if program.device.type == "cuda":
            return _costs_on_gpu(rivals, program)
        calls = [functools.partial(rival, *inputs) for rival in rivals]
        return [Cost(min(times), 0) for times in times_us(calls, program.device, _ROUNDS, _ROUND_US)]

    def _compiled(self, function: Callable[..., Any]) -> Compiled:
        inputs, sizes = _inputs_of(self._program), self._program.sizes.values()
        graph = make_fx(lambda *tensors: function(*tensors, *sizes), tracing_mode="fake")(*inputs)
        run: Compiled = torch._inductor.compile(graph, inputs)
        return run


def _inputs_of(program: Program) -> list[Tensor]:
    return random_like(
        (
            torch.empty_strided(one.shape_at(program.sizes), one.strides, dtype=one.dtype, device=program.device)
            for one in program.inputs
        ),
        program.substitute.index_count if program.substitute else 1,
        has_unit_dot_products=bool(program.substitute),
    )


@functools.cache
def _copying_us_per_byte(gpu: torch.device) -> float:
    source, target = torch.empty(2, _COPIED_BYTES // 4, device=gpu)
    with torch.cuda.device(gpu):
        return _device_us([lambda: target.copy_(source)], gpu)[0] / (2 * _COPIED_BYTES)


def _costs_on_gpu(rivals: Sequence[Compiled], program: Program) -> list[Cost]:
    """The device's time is that on more inputs than the cache holds, as a model's weights are."""
    device = program.device
    cached = torch.cuda.get_device_properties(device).L2_cache_size / program.bytes_moved
    sets = [_inputs_of(program) for _ in range(min(math.ceil(3 * cached), _MOST_INPUT_SETS))]

    def call_on_all(rival: Compiled) -> None:
        for tensors in sets:
            rival(*tensors)

    def host_us(rival: Compiled) -> float:
        start = now(device)
        for _ in range(_CALLS_FOR_HOST_TIME):
            rival(*sets[0])
        return (time.perf_counter() - start) * 1e6 / _CALLS_FOR_HOST_TIME

    with torch.cuda.device(device):
        all_us = _device_us([functools.partial(call_on_all, rival) for rival in rivals], device)
        return [
            Cost(time_us / len(sets), min(host_us(rival) for _ in range(5)))
            for rival, time_us in zip(rivals, all_us, strict=True)
        ]


def _device_us(rivals: Sequence[Callable[[], object]], gpu: torch.device) -> list[float]:
    """They take turns as CUDA graphs, so that the device never waits for the host."""
    with on_side_stream(gpu):
        for rival in rivals:
            rival()
        graphs = [captured(rival)[0] for rival in rivals]
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(2 * _ROUNDS * len(graphs) + 1)]
    for graph, mark in zip(graphs * (2 * _ROUNDS + 1), marks, strict=False):
        mark.record()
        graph.replay()
    now(gpu)
    turns_us = [1e3 * start.elapsed_time(end) for start, end in itertools.pairwise(marks)]
    return [min(turns_us[place :: len(graphs)]) for place in range(len(graphs))]
