"""Times an early call of a compiled graph. Where its launches bind, later calls replay it as a CUDA graph."""

import threading
import time
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx
from torch._subclasses.fake_tensor import unset_fake_temporarily

from ..stopwatch import now
from .cuda_graph import Replay, Run, on_side_stream
from .nodes import bytes_of, memory_order, name_of, operands_of
from .report import CallTime
from .search import LEAST_GAIN

_BOUND_BY_LAUNCHES = 0.5
"""The host's share of a call's time from which a replay is worth trying."""
_TRIES = 3
"""Other programs may make a call seem slow, so a time that speaks against a replay is taken so often."""
_FREE_BYTES_PER_US = 15_000
"""Copying so many takes about a hundredth of the time."""
_MOST_COPIED_BYTES = 64 << 20
_CLEAR_GAIN = 0.75
_MOST_CUDA_GRAPHS = 32
_MOST_KINDS_OF_CALLS = 1024
_PYTORCHS_OWN = ("aten", "prims", "inductor", "hone")


def make_constants_in_place(module: fx.GraphModule) -> None:
    """A number that is made on the CPU and copied to a device, as in a cache's bookkeeping, would bar replays."""
    for copy in module.graph.find_nodes(op="call_function", target=torch.ops.prims.device_put.default):
        source = copy.all_input_nodes[0]
        while name_of(source) in ("lift_fresh_copy", "clone"):
            source = source.all_input_nodes[0]
        held, example = getattr(module, str(source.target), None) if source.op == "get_attr" else None, copy.meta["val"]
        if example.dim() == 0 and (name_of(source) == "full" or isinstance(held, Tensor)):
            with unset_fake_temporarily():
                number = source.args[1] if held is None else held.item()
            copy.target, copy.args = torch.ops.aten.full.default, ([], number)
            copy.kwargs = {"dtype": example.dtype, "device": example.device}
    module.graph.eliminate_dead_code()
    module.recompile()


def has_small_outputs(graph: fx.Graph) -> bool:
    """Whether a replay, which copies them, is likely to be kept where launches bind."""
    return sum(map(bytes_of, operands_of(graph.output_node()))) <= _MOST_COPIED_BYTES


def obstacle_to_replays(graph: fx.Graph, examples: Sequence[Any]) -> str:
    """Why an inference graph cannot be replayed, as far as its text shows; or ""."""
    if len({one.device for one in examples if isinstance(one, Tensor)}) != 1:
        return "its inputs are not all on one device"
    if not all(isinstance(one, Tensor | int | torch.SymInt) for one in examples):
        return "it takes more than tensors and sizes"
    for node in graph.nodes:
        if getattr(node.target, "namespace", "aten") not in _PYTORCHS_OWN:
            return f"it calls {node.target}"
        is_on_cpu = isinstance(value := node.meta.get("val"), Tensor) and not value.is_cuda
        is_constant_result = name_of(node) == "full" and all(user.op == "output" for user in node.users)
        if is_on_cpu and node.users and not is_constant_result:
            return f"{node.name}, which {next(iter(node.users)).name} reads, lies on the CPU"
    return ""


@dataclass
class _Calls:
    """Those with the same sizes, addresses and stream. From the second on they are timed, then captured, then timed
    again."""

    count: int = 0
    timed: CallTime | None = None
    replay: Replay | None = None
    tries_left: int = _TRIES
    is_settled: bool = False

    def gives_up(self) -> bool:
        self.tries_left -= 1
        return self.tries_left == 0


class TimedGraph:
    def __init__(
        self,
        run: Run,
        examples: Sequence[Any],
        in_place: Collection[int],
        obstacle: str,
        tell: Callable[[CallTime], None],
    ) -> None:
        """A replay copies the dense inputs that are not `in_place`. An `obstacle` says why there can be none. `tell`
        gets the times of the first kind of call that settles."""
        self._run, self._obstacle, self._tell = run, obstacle, tell
        tensors = {place: one for place, one in enumerate(examples) if isinstance(one, Tensor)}
        self._device = next((one.device for one in tensors.values() if one.is_cuda), torch.device("cpu"))
        self._numbers = [place for place, one in enumerate(examples) if isinstance(one, int | torch.SymInt)]
        self._copied = [i for i, one in tensors.items() if i not in in_place and memory_order(one) is not None]
        self._fixed = [] if obstacle else [place for place in tensors if place not in self._copied]
        self._calls: dict[tuple[int, ...], _Calls] = {}
        self._captures, self._has_told, self._lock = 0, False, threading.Lock()

    def __call__(self, inputs: list[Any]) -> Sequence[Any]:
        is_gpu = self._device.type == "cuda"
        is_over = self._obstacle and self._has_told
        if is_over or (is_gpu and torch.cuda.is_current_stream_capturing()) or not self._lock.acquire(blocking=False):
            return self._run(inputs)
        try:
            stream = torch._C._cuda_getCurrentRawStream(self._device.index) if is_gpu else 0
            key = (stream, *[inputs[i] for i in self._numbers], *[inputs[i].data_ptr() for i in self._fixed])
            if len(self._calls) > _MOST_KINDS_OF_CALLS:
                self._calls = {other: calls for other, calls in self._calls.items() if calls.replay}
            calls = self._calls.get(key) or self._calls.setdefault(key, _Calls())
            return (calls.replay or self._run)(inputs) if calls.is_settled else self._next_step(calls, inputs, stream)
        finally:
            self._lock.release()

    def _next_step(self, calls: _Calls, inputs: list[Any], stream: int) -> Sequence[Any]:
        calls.count += 1
        if calls.count == 1 or (self._captures >= _MOST_CUDA_GRAPHS and not calls.replay):
            return self._run(inputs)
        if calls.timed is None or not calls.timed.is_bound_by_launches:
            outputs, calls.timed = self._time_plainly(inputs)
            calls.is_settled = bool(self._obstacle) or (not calls.timed.is_bound_by_launches and calls.gives_up())
        elif calls.replay is None:
            outputs, calls.replay = self._capture(inputs, stream)
            calls.is_settled, calls.tries_left = calls.replay is None, _TRIES
        else:
            outputs, _, replay_us = self._timed(calls.replay, inputs)
            if _gains(calls.replay, replay_us, calls.timed):
                calls.is_settled, calls.timed.replay_us = True, replay_us
            elif calls.gives_up():
                calls.is_settled, calls.replay = True, None
        if calls.is_settled and not self._has_told:
            self._has_told, calls.timed.obstacle = True, self._obstacle or "it is no faster"
            self._tell(calls.timed)
        return outputs

    def _timed(self, run: Run, inputs: list[Any]) -> tuple[Sequence[Any], float, float]:
        """With the host's microseconds, and those until the device is done."""
        start = now(self._device)
        outputs = run(inputs)
        launched = time.perf_counter()
        return outputs, (launched - start) * 1e6, (now(self._device) - start) * 1e6

    def _time_plainly(self, inputs: list[Any]) -> tuple[Sequence[Any], CallTime]:
        outputs, host_us, whole_us = self._timed(self._run, inputs)
        return outputs, CallTime(
            whole_us, host_us, self._device.type == "cuda" and host_us > _BOUND_BY_LAUNCHES * whole_us
        )

    def _capture(self, inputs: list[Any], stream: int) -> tuple[Sequence[Any], Replay | None]:
        with on_side_stream(self._device):
            outputs, waits = _with_waits_noticed(self._run, list(inputs))
            if waits:
                self._obstacle = "it waits for the GPU"
                return outputs, None
            self._captures += 1
            # The replays on one stream follow each other, and so can share their memory.
            pools = [calls.replay.pool for key, calls in self._calls.items() if calls.replay and key[0] == stream]
            try:
                return outputs, Replay(self._run, inputs, self._copied, pools[0] if pools else None)
            except RuntimeError as error:
                self._obstacle = f"its capture fails: {error}".partition("\n")[0]
                return outputs, None


def _gains(replay: Replay, replay_us: float, plain: CallTime) -> bool:
    """Plain calls in a row hide much of the host's time. So copies that cost the device time need a clear gain."""
    if replay.copied_bytes > _FREE_BYTES_PER_US * replay_us:
        return replay_us < _CLEAR_GAIN * plain.host_us
    return replay_us < (1 - LEAST_GAIN) * plain.whole_us


def _with_waits_noticed(run: Run, inputs: list[Any]) -> tuple[Sequence[Any], bool]:
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            outputs = run(inputs)
        finally:
            torch.cuda.set_sync_debug_mode(mode)
    return outputs, any("called a synchronizing" in str(one.message) for one in caught)
