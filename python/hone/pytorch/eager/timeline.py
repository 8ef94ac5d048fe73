"""Running a model with a stopwatch around each site."""

import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..memory import Spec, is_ordinary, outputs_of
from .calls import CallSites
from .sites import Host, Site, StandIn

_TIMED_PASSES = 3


@dataclass(eq=False)
class Usage:
    """A site's calls with one set of shapes, in one pass."""

    site: Site
    inputs: tuple[Spec, ...]
    outputs: tuple[Spec, ...]
    integers: dict[int, Tensor]  # the values of the inputs that hold whole numbers, by their places
    is_idle: bool  # it only returned its input's memory, as dropout does in inference
    calls: int = 0
    pass_us: list[float] = field(default_factory=list)

    @property
    def time_us(self) -> float:
        return statistics.median(self.pass_us)


class _Clock:
    """On a GPU, a mark is an event in the stream, so that timing makes nothing wait."""

    def __init__(self, device: torch.device) -> None:
        self._on_gpu = device.type == "cuda"

    def mark(self) -> Any:
        if not self._on_gpu:
            return time.perf_counter()
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def between(self, start: Any, end: Any) -> float:
        if not self._on_gpu:
            return float(end - start) * 1e6
        end.synchronize()
        return float(start.elapsed_time(end)) * 1e3


def record(
    next_pass: Callable[[], Callable[[], object]], hosts: Sequence[Host], device: torch.device
) -> tuple[list[Usage], float]:
    """The sites' usage, and the time of a pass without stopwatches. A first pass warms up, and notes the shapes."""
    clock = _Clock(device)
    usages: dict[tuple[Site, tuple[Spec, ...]], Usage] = {}
    spans: list[tuple[Usage, Any, Any]] = []

    def timed(site: Site, tensors: tuple[Tensor, ...], original: Callable[[], Any]) -> Any:
        key = (site, tuple(map(Spec.of, tensors)))
        if key in usages and usages[key].is_idle:
            return original()
        start = clock.mark()
        returned = original()
        end = clock.mark()
        if key not in usages:
            usages[key] = _usage_of(site, tensors, [t for t in outputs_of(returned) if isinstance(t, Tensor)])
        spans.append((usages[key], start, end))
        return returned

    def stopwatch(site: Site) -> StandIn:
        def stand_in(tensors: tuple[Tensor, ...], original: Callable[[], Any]) -> Any:
            if (
                calls.paused
                or torch._C._are_functorch_transforms_active()
                or any(tensor.is_nested for tensor in tensors)
            ):
                return original()
            calls.paused = True
            try:
                return timed(site, tensors, original)
            finally:
                calls.paused = False

        return stand_in

    with ExitStack() as stack:
        for host in (host for host in hosts if host.is_as_traced(host.module)):
            stack.callback(host.rewire(host.rewrite({site: stopwatch(site) for site in host.sites})))
        calls = CallSites(stopwatch)
        calls.follow(next_pass())
        for _ in range(_TIMED_PASSES):
            spans.clear()
            calls.follow(next_pass())
            for usage in usages.values():
                usage.calls = 0
                usage.pass_us.append(0)
            for usage, start, end in spans:
                usage.calls += 1
                usage.pass_us[-1] += clock.between(start, end)

    totals = []
    for _ in range(_TIMED_PASSES):
        run = next_pass()
        start = clock.mark()
        run()
        totals.append(clock.between(start, clock.mark()))
    busy = [usage for usage in usages.values() if usage.calls and not usage.is_idle]
    return busy, max(statistics.median(totals), sum(usage.time_us for usage in busy))


def _usage_of(site: Site, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Usage:
    def holds_integers(tensor: Tensor) -> bool:
        return is_ordinary(tensor) and not (
            tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool
        )

    def memory(tensors: Sequence[Tensor]) -> set[int]:
        return {tensor.untyped_storage().data_ptr() if is_ordinary(tensor) else id(tensor) for tensor in tensors}

    return Usage(
        site,
        inputs=tuple(map(Spec.of, inputs)),
        outputs=tuple(map(Spec.of, outputs)),
        integers={place: t.to("cpu", copy=True) for place, t in enumerate(inputs) if holds_integers(t)},
        is_idle=memory(outputs) <= memory(inputs) and bool(site.source or not site.swappable),
    )
