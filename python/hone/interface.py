"""What a task's kernels take, and at which sizes. It is plain enough for torch.compile to trace."""

import bisect
import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .engine import Json
from .expression import Expression, parse

Shape = tuple[int, ...]
Sizes = dict[str, int]


@dataclass(frozen=True)
class Argument:
    name: str
    role: str  # in, out, inout or scalar
    type: str
    extents: tuple[Expression, ...] = ()
    value: Expression | None = None
    zeroed: bool = False

    def shape_at(self, sizes: Sizes) -> Shape:
        return tuple([extent.evaluate(sizes) for extent in self.extents])

    def value_at(self, sizes: Sizes) -> int | float:
        assert self.value
        if self.type[0] in "iu":
            return int(self.value.evaluate(sizes))
        return bool(self.value.evaluate(sizes)) if self.type == "bool" else float(self.value.evaluate(sizes, real=True))


@dataclass(frozen=True)
class Axis:
    """A range, a list, or a function of the axes before it."""

    name: str
    values: range | tuple[int, ...] = ()
    derived: Expression | None = None

    def __str__(self) -> str:
        if not isinstance(self.values, range):
            return f"{self.name} among {list(self.values)}"
        steps = f" in steps of {self.values.step}" if self.values.step > 1 else ""
        return f"{self.name} from {self.values[0]} to {self.values[-1]}{steps}"

    def holds(self, size: int) -> bool:
        if isinstance(self.values, range):
            start, stop, step = self.values.start, self.values.stop, self.values.step
            return start <= size and size < stop and (size - start) % step == 0
        return any([size == value for value in self.values])

    def nearest(self, size: int) -> int:
        return self.values[min(bisect.bisect_left(self.values, size), len(self.values) - 1)]


@dataclass(frozen=True)
class Interface:
    arguments: tuple[Argument, ...]
    axes: tuple[Axis, ...]
    requirements: tuple[Expression, ...]
    summary: str = ""  # for an error message

    @property
    def inputs(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.role in ("in", "inout")]

    @property
    def outputs(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.role == "out"]

    @property
    def free_axes(self) -> list[Axis]:
        return [axis for axis in self.axes if axis.derived is None]

    def axes_hidden_from_inputs(self) -> list[str]:
        """Those that a caller must name, such as how many values `top_k` keeps."""
        largest: Sizes = {}
        for axis in self.axes:
            largest[axis.name] = axis.derived.evaluate(largest) if axis.derived else axis.values[-1]
        shown = self.sizes_shown_by([(argument, argument.shape_at(largest)) for argument in self.inputs])
        return [axis.name for axis in self.free_axes if axis.name not in shown]

    def sizes_shown_by(self, shapes: Iterable[tuple[Argument, Sequence[int]]]) -> Sizes:
        """The axes that can be read off these arguments' shapes. The shapes may still contradict each other."""
        sizes: Sizes = {}
        compound = []
        for argument, shape in shapes:
            for extent, size in zip(argument.extents, shape, strict=False):
                if not extent.name:
                    compound.append((extent, size))
                elif extent.name not in sizes:
                    sizes[extent.name] = size
        for axis in self.free_axes:
            if axis.name not in sizes:
                sizes.update(_solve(axis, compound, sizes))
        return sizes

    def completed(self, sizes: Sizes) -> Sizes | None:
        """With every axis, or None if these sizes lie outside the task's."""
        whole: Sizes = {}
        for axis in self.axes:
            if axis.derived is not None:
                whole[axis.name] = axis.derived.evaluate(whole)
            elif axis.name in sizes and axis.holds(sizes[axis.name]):
                whole[axis.name] = sizes[axis.name]
            else:
                return None
        return whole if all([requirement.evaluate(whole) for requirement in self.requirements]) else None

    def sizes_for(self, shapes: Sequence[Shape], given: Sizes | None = None) -> Sizes | None:
        """Every axis for inputs of these shapes, or None if the task does not cover them."""
        if len(shapes) != len(self.inputs):
            return None
        pairs = list(zip(self.inputs, shapes, strict=True))
        sizes = self.completed({**self.sizes_shown_by(pairs), **(given or {})})
        if sizes is None or any([argument.shape_at(sizes) != tuple(shape) for argument, shape in pairs]):
            return None
        return sizes


def _solve(axis: Axis, extents: list[tuple[Expression, int]], known: Sizes) -> Sizes:
    """Finds an axis from an extent such as `rows + 1`, if just one value gives that size."""
    if len(axis.values) == 1:
        return {axis.name: axis.values[0]}
    for extent, size in extents:
        if extent.names() - set(known) != {axis.name}:
            continue

        def size_at(value: int, extent: Expression = extent) -> int:
            return int(extent.evaluate({**known, axis.name: value}))

        first = bisect.bisect_left(axis.values, size, key=size_at)
        matching = [value for value in axis.values[first : first + 2] if size_at(value) == size]
        if len(matching) == 1:
            return {axis.name: matching[0]}
    return {}


def read_manifest(manifest: Json) -> Interface:
    """From an export's `export.json`. It covers only the sizes at which one of the variants runs."""
    parse_typed = functools.partial(parse, types=manifest["types"])
    arguments = tuple(
        Argument(
            entry["name"],
            entry["role"],
            entry["type"],
            tuple(map(parse_typed, entry.get("shape") or ())),
            parse_typed(entry["value"]) if entry["role"] == "scalar" else None,
            entry.get("zeroed", False),
        )
        for entry in manifest["arguments"]
    )
    axes = tuple(_axis(entry["name"], entry.get("values") or entry.get("value") or entry) for entry in manifest["axes"])
    some_variant = " || ".join(f"({variant['when']})" for variant in manifest["variants"])
    requirements = [*manifest["require"], some_variant]
    tensors = [f"{a['name']}[{', '.join(a['shape'])}]" for a in manifest["arguments"] if a["role"] in ("in", "inout")]
    limits = [*(str(axis) for axis in axes if axis.values), *(text for text in requirements if "(1)" not in text)]
    summary = ", ".join(tensors) + (f" with {', '.join(limits)}" if limits else "")
    return Interface(arguments, axes, tuple(map(parse_typed, requirements)), summary)


def read_task(table: Json) -> Interface:
    """From a parsed `task.toml`, with the first of each of its `[types]`."""
    types: dict[str, str] = {alias: choices[0] for alias, choices in table.get("types", {}).items()}
    arguments = []
    for declaration in table["args"]:
        found = re.fullmatch(r"(?:const +)?(?:(in|out|inout) +)?(\w+) +(\w+)(?:\[(.*)\])?(?: *= *(.*))?", declaration)
        assert found
        role, type_name, name, extents, value = found.groups()
        type_name = types.get(type_name) or type_name
        if role:
            arguments.append(Argument(name, role, type_name, parse(f"shape({extents})").operands, zeroed=bool(value)))
        else:
            arguments.append(Argument(name, "scalar", type_name, value=parse(value or name)))
    axes = tuple(_axis(name, rule) for name, rule in table["axes"].items())
    return Interface(tuple(arguments), axes, tuple(map(parse, table.get("require", []))))


def _axis(name: str, rule: Json | list[int] | int | str) -> Axis:
    if isinstance(rule, dict):
        return Axis(name, range(rule["min"], rule["max"] + 1, rule.get("step", 1)))
    if isinstance(rule, list):
        return Axis(name, tuple(sorted(rule)))
    return Axis(name, derived=parse(str(rule)))
