"""The backend for torch.compile. It changes each graph that AOTAutograd hands to Inductor, forward and backward."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

import torch
from torch import fx
from torch._inductor import list_mode_options
from torch._inductor.compile_fx import compile_fx, compile_fx_inner
from torch._inductor.cudagraph_trees import reset_cudagraph_trees
from torch._inductor.exc import OperatorIssue
from torch._inductor.graph import GraphLowering

from .loss import fuse_losses
from .masks import simplify_masks
from .products import is_decoding_step, product_regions_of
from .regions import regions_of
from .report import CallTime, Report
from .shipped_regions import shipped_regions_of
from .timed_graph import TimedGraph, has_small_outputs, make_constants_in_place, obstacle_to_replays
from .tuner import Tuner

DEFAULT_BUDGET_S = 180.0
_SHORTEST_TOLD_US = 500
_FOR_DECODING = {"combo_kernels": True}
"""Its element-wise kernels are so small that those which are independent had better share a launch."""


def _operands_unprinted() -> AbstractContextManager[object]:
    """Inductor 2.11 describes each operator that it has no lowering for, even if nothing is logged. Behind a chain of
    kernels that are not its own, the text of the operands doubles with each layer."""
    return mock.patch.object(OperatorIssue, "operator_str", staticmethod(lambda target, *_: f"target: {target}"))


class Backend:
    """The `options` of a call are Inductor's, and `budget`, `quiet` and `cuda_graphs`."""

    def __init__(self) -> None:
        self.__name__ = "hone"
        self.report = Report()
        self._spent_s = 0.0
        self._uses_inductors_graphs = False

    def __call__(
        self,
        graph: fx.GraphModule,
        inputs: Sequence[Any],
        mode: str = "default",
        options: Mapping[str, Any] | None = None,
    ) -> Callable[..., Any]:
        settings = {**list_mode_options(mode), **(options or {})}
        budget, quiet = settings.pop("budget", DEFAULT_BUDGET_S), settings.pop("quiet", False)
        replays, uses_inductors_graphs = settings.pop("cuda_graphs", True), settings.get("triton.cudagraphs", False)
        self._uses_inductors_graphs |= uses_inductors_graphs

        def compile_with_kernels(module: fx.GraphModule, examples: Sequence[Any], **flags: Any) -> Any:
            is_inference, is_backward = flags.get("is_inference", False), flags.get("is_backward", False)
            if is_inference:
                make_constants_in_place(module)
            obstacle = obstacle_to_replays(module.graph, examples) if is_inference else "gradients are on"
            obstacle = obstacle if replays else "`cuda_graphs` is off"
            can_replay = uses_inductors_graphs or (not obstacle and has_small_outputs(module.graph))
            tuner = Tuner(budget, self._spent_s, quiet, is_backward, can_replay)
            decodes = is_inference and is_decoding_step(module.graph)
            self._put_kernels_in(module, tuner, is_inference)
            with torch._inductor.config.patch(_FOR_DECODING | settings if decodes else {}), _operands_unprinted():
                compiled: Any = compile_fx_inner(module, examples, **flags)
            if getattr(compiled, "current_callable", None) and not uses_inductors_graphs:
                compiled.current_callable = TimedGraph(
                    compiled.current_callable,
                    examples,
                    {*flags.get("static_input_idxs", ()), *compiled.mutated_input_idxs},
                    obstacle,
                    functools.partial(self._tell, "the backward graph" if is_backward else "the graph", quiet),
                )
            return compiled

        simplify_masks(graph)
        fuse_losses(graph, tuner := Tuner(budget, self._spent_s, quiet, is_backward=False, can_replay=False))
        self._record(tuner)
        # That cache's key is the graph before hone has changed it, so plain torch.compile would share its entries.
        with torch._functorch.config.patch(enable_autograd_cache=False):
            return compile_fx(graph, inputs, inner_compile=compile_with_kernels, config_patches=settings)

    def reset(self) -> None:
        """For `torch.compiler.reset`."""
        if self._uses_inductors_graphs:
            reset_cudagraph_trees()

    def _put_kernels_in(self, module: fx.GraphModule, tuner: Tuner, is_inference: bool) -> None:
        """Where a region around a product is not kept, its element-wise work gets a second chance."""
        has_channels_last = is_inference and GraphLowering.decide_layout_opt(module, is_inference=True)
        tuner.replace_winners(module, shipped_regions_of(module.graph))
        tuner.replace_winners(module, product_regions_of(module.graph, has_channels_last))
        tuner.replace_winners(module, regions_of(module.graph))
        self._record(tuner)

    def _record(self, tuner: Tuner) -> None:
        self.report.regions.extend(tuner.results)
        if tuner.spent_s > self._spent_s and not tuner.quiet:
            print(Report(tuner.results), file=sys.stderr)
        self._spent_s = tuner.spent_s

    def _tell(self, graph: str, quiet: bool, timed: CallTime) -> None:
        timed.graph = graph
        self.report.calls.append(timed)
        if not quiet and timed.whole_us >= _SHORTEST_TOLD_US:
            print(f"hone: {timed}", file=sys.stderr)


backend = Backend()
"""What `torch.compile(model, backend="hone")` finds."""
