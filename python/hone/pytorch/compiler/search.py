"""Decides regions: a search for each, side by side, and then a race with Inductor."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from hone_import.aten.text import NotCoveredError

from ... import engine
from ...commands import optimize
from ...errors import HoneError, MachineFault
from ...export import Export, export_of
from ...task import write_task
from . import decisions
from .decisions import Decision
from .kernels import operator_of
from .program import Program
from .progress import Progress
from .race import Cost, Race

LEAST_GAIN = 0.03
"""A smaller one may be noise."""
_LONGEST_SEARCH_S = 5
_TIMEOUT = "18s"
_CORES_FOR_A_SEARCH = 4


@dataclass
class Search:
    """One region on its way to a decision. Each step does nothing once there is one."""

    name: str
    program: Program
    decision: Decision | None = None
    _task_files: dict[str, str] = field(default_factory=dict)
    _export: Export | None = None
    _race: Race | None = None

    def prepare(self) -> None:
        """Writes the task, unless Inductor leaves nothing to gain."""
        try:
            self._task_files = self.program.task_files(f"A region of a compiled graph, {self.name}.")
        except NotCoveredError as error:
            return self._decide(Decision(f"it has no formula, since {error}"))
        with self._failures_as_decisions():
            self._race = Race(self.program)
            if time_us := self._race.inductors_us_at_limit():
                self._decide(Decision("Inductor's is at the memory's limit", time_us))

    def tune(self, seconds: float) -> None:
        if self.decision:
            return
        with self._failures_as_decisions(), tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            task = write_task(folder, "region", self._task_files)
            device = str(self.program.device)
            # Named, the kernels compete only with each other, and not with the reference.
            if self.program.substitute:
                files = self.program.substitute.kernels_in(task.folder, self.program.device)
            else:
                kernels = engine.run("generate", task, device=device, out=folder / "generated")["kernels"]
                # The vendor's library is Inductor's side of the race.
                files = [kernel["file"] for kernel in kernels if "library" not in kernel]
            store = folder / "store.sqlite"
            found = optimize(
                task, *files, device=device, budget=seconds, out=folder / "out", store=store, timeout=_TIMEOUT
            )
            if not found.winner:
                failed = next(result for result in (*found.rejected, found.start) if result)
                raise HoneError(f"its kernel's verdict is {failed.verdict}: {failed.reason}")
            self._export = export_of(found.json["export"]["folder"])

    def race(self) -> None:
        if self.decision or not self._export or not self._race:
            return
        with self._failures_as_decisions():
            self._decide(_decision_between(*self._race.against(operator_of(self.program, self._export))))

    def give_up(self, budget: float) -> None:
        if not self.decision:
            self._decide(Decision("the budget ran out first", spent_budget=budget))

    def _decide(self, decision: Decision) -> None:
        self.decision = decision
        with suppress(OSError):  # A home that cannot be written costs a later process its time, and no more.
            decisions.store(self.program.key, decision, self._export if decision.is_kept else None)

    @contextmanager
    def _failures_as_decisions(self) -> Iterator[None]:
        """No failure stops the model. One that the next process may not have, such as full memory, is not stored."""
        try:
            yield
        except Exception as error:
            if isinstance(error, HoneError) and not isinstance(error, MachineFault):
                self._decide(Decision(str(error)))
            else:
                self.decision = Decision(str(error))


def _decision_between(theirs: Cost, ours: Cost) -> Decision:
    """The host may take longer for a launch only by what the device's time surely hides."""
    reason = "" if ours.device_us < (1 - LEAST_GAIN) * theirs.device_us else "Inductor's is as fast"
    return Decision(reason, theirs.device_us, ours.device_us, ours.host_us - theirs.host_us > ours.device_us / 4)


def decide(searches: Sequence[Search], budget: float, seconds_left: float, progress: Progress) -> None:
    """They start in order, as long as something is left of the `budget`."""
    deadline = time.monotonic() + seconds_left
    # On a CPU, one search's builds would disturb another's times.
    on_gpu = all(search.program.device.type == "cuda" for search in searches)
    jobs = max(1, len(os.sched_getaffinity(0)) // _CORES_FOR_A_SEARCH) if on_gpu else 1
    seconds = min(_LONGEST_SEARCH_S, budget * jobs / (4 * len(searches)))

    def tune(search: Search) -> None:
        with progress.step(f"tuning {search.name}"):
            search.tune(seconds) if time.monotonic() < deadline else search.give_up(budget)

    for search in searches:
        with progress.step(f"measuring {search.name}"):
            search.prepare() if time.monotonic() < deadline else search.give_up(budget)
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(tune, searches))
    for search in searches:
        with progress.step(f"timing {search.name}"):
            search.race()
