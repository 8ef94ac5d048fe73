"""A compiled graph as a CUDA graph that reads each call's own inputs, and returns tensors of its own."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._C._dynamo.guards import _reinterpret_tensor

Run = Callable[[list[Any]], Sequence[Any]]
"""Inductor's code for a graph. It empties the list of its inputs."""

Result = TypeVar("Result")


@functools.cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def on_side_stream(device: torch.device) -> Iterator[None]:
    """Its work is in order with that of the current stream. Code must run there once before it is captured there, so
    that libraries make their workspaces."""
    current, side = torch.cuda.current_stream(device), _side_stream(device)
    side.wait_stream(current)
    try:
        with torch.cuda.stream(side):
            yield
    finally:
        current.wait_stream(side)


def captured(function: Callable[[], Result], pool: Any = None) -> tuple[torch.cuda.CUDAGraph, Result]:
    """Unlike `torch.cuda.graph`, it does not empty the allocator's cache, and other threads may go on."""
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(pool, capture_error_mode="thread_local")
    try:
        return graph, function()
    finally:
        graph.capture_end()


def _memory_of(tensor: Tensor) -> tuple[int, torch.dtype]:
    return tensor.untyped_storage().data_ptr(), tensor.dtype


def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    """PyTorch's copy of a list gives each block 65,536 elements, so a single tensor is faster by itself."""
    if len(targets) == 1:
        targets[0].copy_(sources[0])
    elif targets:
        torch._foreach_copy_(targets, sources)


class Replay:
    def __init__(self, run: Run, inputs: Sequence[Any], copied: Sequence[int], pool: Any) -> None:
        """Captures it, and runs nothing. The inputs other than those `copied` must keep their addresses."""
        with torch.inference_mode(False):
            own = {place: torch.empty_like(inputs[place]) for place in copied}
        self._copied, self._inputs = copied, list(own.values())
        bases = [own.get(*entry) for entry in enumerate(inputs)]
        self._graph, outputs = captured(lambda: run(list(bases)), pool)
        self.pool = self._graph.pool()
        # Each output is a view of an input, or of a copy of its whole storage. So they share memory as they did.
        places = {_memory_of(one): place for place, one in enumerate(bases) if isinstance(one, Tensor)}
        self._views = []
        for place, one in enumerate(outputs):
            if isinstance(one, Tensor):
                base = places.setdefault(_memory_of(one), len(bases))
                if base == len(bases):
                    bases.append(one.new_empty(0).set_(one.untyped_storage()))
                offset = one.storage_offset() - bases[base].storage_offset()
                self._views.append((place, base, (one.shape, one.stride(), offset)))
        self._storages = bases[len(inputs) :]
        self.copied_bytes = sum(one.nbytes for one in (*self._inputs, *self._storages))
        self._others = [None if isinstance(one, Tensor) else one for one in outputs]

    def __call__(self, inputs: list[Any]) -> list[Any]:
        _copy(self._inputs, [inputs[place] for place in self._copied])
        self._graph.replay()
        storages = [torch.empty_like(one) if one.is_cuda else one.clone() for one in self._storages]
        _copy([one for one in storages if one.is_cuda], [one for one in self._storages if one.is_cuda])
        outputs, bases = list(self._others), inputs + storages
        for place, base, view in self._views:
            outputs[place] = _reinterpret_tensor(bases[base], *view)
        return outputs
