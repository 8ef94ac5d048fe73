"""What became of each region, and of each whole graph."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..table import Table
from .decisions import Decision


@dataclass(frozen=True)
class RegionResult:
    """Regions that compute the same. The times are of one call, or None if it was not timed."""

    name: str
    count: int
    kept: bool
    reason: str  # why it stays Inductor's
    before_us: float | None
    after_us: float | None
    key: str  # names its folder in hone's home; "" if it has none

    @staticmethod
    def of(name: str, count: int, decision: Decision, key: str = "") -> "RegionResult":
        return RegionResult(name, count, decision.is_kept, decision.reason, decision.before_us, decision.after_us, key)


@dataclass
class CallTime:
    """An early call of a whole graph, by the wall clock."""

    whole_us: float
    host_us: float
    is_bound_by_launches: bool
    replay_us: float | None = None  # as the CUDA graph that later calls replay
    obstacle: str = ""  # why there is none
    graph: str = ""

    def __str__(self) -> str:
        text = f"A call of {self.graph} takes {self.whole_us / 1e3:,.2f} ms"
        if not self.is_bound_by_launches:
            return text + "."
        if self.replay_us is None:
            return f"{text}, most of it for launches. It is not replayed as a CUDA graph, since {self.obstacle}."
        return (
            f"{text}, most of it for launches. It is now replayed as a CUDA graph, in {self.replay_us / 1e3:,.2f} ms."
        )


@dataclass(frozen=True, repr=False)
class Report(Table):
    regions: list[RegionResult] = field(default_factory=list)
    calls: list[CallTime] = field(default_factory=list)

    def __iter__(self) -> Iterator[RegionResult]:
        return iter(self.regions)

    @property
    def before_us(self) -> float:
        """Of all the regions that were kept, in one pass."""
        return sum(region.count * (region.before_us or 0) for region in self if region.kept)

    @property
    def after_us(self) -> float:
        return sum(region.count * (region.after_us or 0) for region in self if region.kept)

    def rows(self) -> list[list[str]]:
        def time(microseconds: float | None) -> str:
            return "" if microseconds is None else f"{microseconds:,.1f}"

        return [["region", "count", "Inductor us", "hone us", "outcome"]] + [
            [one.name, str(one.count), time(one.before_us), time(one.after_us), _outcome(one)] for one in self
        ]

    def summary(self) -> str:
        before_ms, after_ms = self.before_us / 1e3, self.after_us / 1e3
        kept = (
            f"The kept regions take {after_ms:,.3f} ms of a pass in place of {before_ms:,.3f}. Inductor runs the rest."
        )
        return " ".join([kept if before_ms else "Inductor runs all of it.", *map(str, self.calls)])


def _outcome(region: RegionResult) -> str:
    if region.kept and region.before_us and region.after_us:
        return f"kept, {region.before_us / region.after_us:.2f}x"
    return "left: " + region.reason.partition("\n")[0]
