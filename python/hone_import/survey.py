"""Which sizes of some Python code can vary, how far, and how every tensor's shape follows them."""

import bisect
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from hone_import.flops import Counts
from hone_import.sizes import Point, Range, SizeFormula, fit, witnesses_in

Origin = Literal["random", "index", "computed"]

LARGEST_STEP = 256
MOST_ELEMENTS_TO_RUN = 2**25
MOST_FLOPS_TO_RUN = 2**33

IS_NO_EXTENT = "no argument's shape depends on it"
IS_RIGID = "the model fails, or changes its structure, at other values"
IS_IRREGULAR = "the shapes do not follow it by a formula that could be found"


@dataclass(frozen=True)
class Slot:
    """A value that goes into the code or comes out of it, without its sizes."""

    kind: Literal["input", "parameter", "buffer", "output"]
    key: int | str
    """Its place in a list, or its path in the model."""
    dtype: object
    """A tensor's, or the type of another value."""
    rank: int = 0
    origin: Origin = "computed"
    constant: float | None = None


@dataclass(frozen=True)
class Trace:
    numbers: dict[Slot, tuple[int, ...]]
    """A tensor's extents, followed by its bound if it holds indices; or an integer's value."""
    flops: Counts
    filters: Sequence[int] = ()
    """The sizes of its convolutions' windows."""

    def elements(self) -> int:
        return sum(math.prod(numbers[: slot.rank]) for slot, numbers in self.numbers.items())

    def is_quick(self) -> bool:
        return self.elements() <= MOST_ELEMENTS_TO_RUN and sum(self.flops.values()) <= MOST_FLOPS_TO_RUN


class StuckError(Exception):
    """An axis turned out unable to vary."""

    def __init__(self, axis: str, reason: str) -> None:
        self.axis = axis
        self.reason = reason


@dataclass
class Survey:
    sizes: Mapping[str, int]
    trace: Callable[[Point, bool], Trace]
    """Runs the code with some sizes changed, and raises what it does. It needs real tensors only if told so."""
    original: Trace
    fixed: dict[str, str] = field(default_factory=dict)
    """The sizes that cannot vary, and why."""
    highest: Callable[[int], int] = lambda value: 2 * value
    """How far a size of that value is tried."""
    ranges: dict[str, Range] = field(default_factory=dict)
    followers: dict[str, str] = field(default_factory=dict)
    """Sizes that must equal an axis, and that axis."""
    small: dict[str, int] = field(default_factory=dict)
    """A value of each axis at which the model is quick to run, yet nothing is degenerate."""
    _traces: dict[frozenset[tuple[str, int]], Trace | None] = field(default_factory=dict)

    @property
    def target(self) -> dict[str, int]:
        return {axis: self.sizes[axis] for axis in self.ranges}

    def sizes_at(self, point: Point) -> dict[str, int]:
        return {**point, **{name: point[axis] for name, axis in self.followers.items() if axis in point}}

    def trace_at(self, point: Point) -> Trace | None:
        """None if the model fails there, leaves a tensor empty, or has other tensors than at its own sizes."""
        changed = {name: value for name, value in self.sizes_at(point).items() if value != self.sizes[name]}
        key = frozenset(changed.items())
        if changed and key not in self._traces:
            try:
                found = self.trace(changed, False)
                is_whole = all(0 not in numbers[: slot.rank] for slot, numbers in found.numbers.items())
                self._traces[key] = found if is_whole and list(found.numbers) == list(self.original.numbers) else None
            except Exception:
                self._traces[key] = None
        return self._traces[key] if changed else self.original

    def working_trace_at(self, point: Point) -> Trace:
        found = self.trace_at(point)
        if found is not None:
            return found
        # The culprit is an axis at whose own value the model works again.
        cures = [axis for axis, value in self.target.items() if self.trace_at({**point, axis: value})]
        raise StuckError((cures or list(self.ranges))[-1], IS_RIGID)

    def witnesses(self) -> list[Point]:
        return [self.target, *witnesses_in(self.ranges)]

    def find_ranges(self) -> None:
        while True:
            try:
                return self._try_ranges()
            except StuckError as stuck:
                self._give_up(stuck)

    def find_formulas(self, slots: Collection[Slot]) -> dict[Slot, list[SizeFormula]]:
        """Each is checked at the corners of the ranges and within them. An axis that spoils one is fixed."""
        while True:
            try:
                return {
                    slot: [self._formula(slot, i) for i, _ in enumerate(self.original.numbers[slot])] for slot in slots
                }
            except StuckError as stuck:
                self._give_up(stuck)
                self.find_ranges()

    def _give_up(self, stuck: StuckError) -> None:
        """First ties the axis to another of its value that is stuck, as a residual ties a layer's two widths."""
        value = self.sizes[stuck.axis]
        tied = [name for name, axis in self.followers.items() if axis == stuck.axis]
        peers = [name for name, reason in self.fixed.items() if reason == IS_RIGID and self.sizes[name] == value]
        if stuck.reason == IS_RIGID and peers and not tied:
            for peer in peers:
                del self.fixed[peer]
                self.followers[peer] = stuck.axis
            return
        for name in (*tied, stuck.axis):
            self.followers.pop(name, None)
            self.fixed[name] = stuck.reason

    def _try_ranges(self) -> None:
        values = {name: value for name, value in self.sizes.items() if name not in {*self.fixed, *self.followers}}
        self.ranges = {}
        self.small = dict(values)
        # The longest first, since a model that loops over a sequence is slow even on the meta device.
        for axis in sorted(values, key=lambda name: -values[name]):
            powers = (2**exponent for exponent in range(3, (values[axis] - 1).bit_length()))
            self.small[axis] = next(
                (power for power in powers if self.trace_at({**self.small, axis: power})), values[axis]
            )
            if self.small[axis] != values[axis]:
                self._require_effect(axis, values[axis])
        corner = dict(self.small)
        for axis, value in values.items():
            self.ranges[axis] = self._range_of(axis, value, corner)
            corner[axis] = self.ranges[axis].least
        for point in self.witnesses():
            self.working_trace_at(point)

    def _require_effect(self, axis: str, other: int) -> None:
        def extents(point: Point) -> object:
            found = self.trace_at(point)
            return found and [numbers for slot, numbers in found.numbers.items() if slot.kind in ("input", "parameter")]

        if extents(self.small) == extents({**self.small, axis: other}):
            raise StuckError(axis, IS_NO_EXTENT)

    def _range_of(self, axis: str, value: int, corner: Point) -> Range:
        start = self.small[axis]

        def works(size: int, others: Point = self.small) -> bool:
            return size > 0 and self.trace_at({**others, axis: size}) is not None

        steps = (step for step in range(1, LARGEST_STEP + 1) if math.gcd(start, value) % step == 0)
        moves = ((step, sign) for step in steps for sign in (1, -1))
        step, sign = next(
            ((s, sign) for s, sign in moves if all(works(start + sign * k * s) for k in (1, 2, 3))), (0, 0)
        )
        if step == 0 or not works(value):
            raise StuckError(axis, IS_RIGID)
        self._require_effect(axis, start + sign * step)

        def is_enough(size: int) -> bool:
            return all(works(size, at) and self._really_runs({**at, axis: size}) for at in (corner, self.small))

        lowest = 0 if is_enough(step) else bisect.bisect_left(range(step, start, step), True, key=is_enough)
        above = range(value + step, self.highest(value) + 1, step)
        count = (
            len(above)
            if not above or works(above[-1])
            else bisect.bisect_left(above, True, key=lambda size: not works(size))
        )
        return Range(step + lowest * step, value + count * step, step)

    def _really_runs(self, point: Point) -> bool:
        """The meta device accepts sizes that real operators refuse, as where a convolution leaves nothing."""
        if not self.working_trace_at(point).is_quick():
            return True
        try:
            self.trace(self.sizes_at(point), True)
        except Exception:
            return False
        return True

    def _formula(self, slot: Slot, place: int) -> SizeFormula:
        def number(point: Point) -> int:
            return self.working_trace_at(point).numbers[slot][place]

        formula = fit(number, self.ranges, self.small, self.witnesses())
        if formula is not None:
            return formula
        moving = [
            axis
            for axis, span in self.ranges.items()
            if any(number({**self.small, axis: end}) != number(self.small) for end in (span.least, span.most))
        ]
        # A slice such as `[:4]` is irregular only where its dimension is shorter.
        if raised := [axis for axis in moving if self.ranges[axis].least < self.small[axis]]:
            self.ranges |= {axis: replace(self.ranges[axis], least=self.small[axis]) for axis in raised}
            return self._formula(slot, place)
        raise StuckError((moving or list(self.ranges))[-1], IS_IRREGULAR)
