"""Takes a graph's regions to their decisions, and puts the winners in."""

import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from torch import fx
from torch._inductor.pattern_matcher import stable_topological_sort

from hone_import.aten.text import NotCoveredError

from ...errors import HoneError
from . import decisions, kernels
from .decisions import Decision
from .program import Program, program_of
from .progress import Progress
from .regions import Region
from .report import RegionResult
from .search import Search, decide


@dataclass(frozen=True)
class _Use:
    region: Region
    program: Program
    sizes: list[fx.Node]


@dataclass
class Tuner:
    budget: float
    spent_s: float  # of the budget, by other graphs too
    quiet: bool
    is_backward: bool
    can_replay: bool
    results: list[RegionResult] = field(default_factory=list)

    def replace_winners(self, module: fx.GraphModule, regions: Sequence[Region]) -> bool:
        """Returns whether there were any."""
        suffix = ", backward" if self.is_backward else ""
        uses, obstacles = _grouped(regions)
        names = {key: group[0].region.name + suffix for key, group in uses.items()}
        decided = {key: decisions.stored_decision(key, self.budget) for key in uses}
        searches = [Search(names[key], uses[key][0].program) for key in uses if decided[key] is None]
        if searches:
            self._search(searches)
            decided |= {search.program.key: search.decision for search in searches}
        results = [
            RegionResult.of(names[key], len(uses[key]), self._apply(decision, uses[key]), key)
            for key, decision in decided.items()
            if decision
        ]
        results += [RegionResult.of(name + suffix, count, Decision(why)) for (name, why), count in obstacles.items()]
        if has_winners := any(result.kept for result in results):
            stable_topological_sort(module.graph)
            module.graph.eliminate_dead_code()
            module.recompile()
        self.results += results
        return has_winners

    def _search(self, searches: Sequence[Search]) -> None:
        started = time.monotonic()
        # A new thread is outside the compile's fake tensors, tracing and settings.
        with ThreadPoolExecutor(1) as outside:
            progress = Progress(3 * len(searches), self.quiet)
            outside.submit(decide, searches, self.budget, self.budget - self.spent_s, progress).result()
        self.spent_s += time.monotonic() - started

    def _apply(self, decision: Decision, uses: Sequence[_Use]) -> Decision:
        """Returns the decision, or another if the stored kernel does not suit this graph or cannot be loaded."""
        if not decision.is_kept:
            return decision
        if decision.is_slow_to_launch and not self.can_replay:
            return replace(decision, reason="its launch takes longer")
        program = uses[0].program
        try:
            kernel = kernels.operator_of(program, decisions.stored_export(program.key))
        except HoneError as error:
            warnings.warn(f"hone leaves {uses[0].region.name} to Inductor: {error}", stacklevel=1)
            return Decision(str(error))
        for use in uses:
            kernels.replace(use.region, use.program, use.sizes, kernel)
            # Asking makes it a guard, so that a larger size is compiled anew. A backward graph can have none.
            for size, checked in zip(use.sizes, program.ranges.values(), strict=True) if not self.is_backward else ():
                bool(size.meta["val"] <= checked[-1])
        return decision


def _grouped(regions: Sequence[Region]) -> tuple[dict[str, list[_Use]], Counter[tuple[str, str]]]:
    """Equal regions by their key, those that move most first; and how many of each name stay for each reason."""
    uses: dict[str, list[_Use]] = defaultdict(list)
    obstacles: Counter[tuple[str, str]] = Counter()
    for region in regions:
        try:
            if region.obstacle:
                raise NotCoveredError(region.obstacle)
            use = _Use(region, *program_of(region))
            uses[use.program.key].append(use)
        except NotCoveredError as obstacle:
            obstacles[region.name, str(obstacle)] += 1
    return dict(sorted(uses.items(), key=lambda item: -sum(use.region.bytes_moved for use in item[1]))), obstacles
