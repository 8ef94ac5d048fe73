"""Pooling and convolution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.utils._sympy.functions import FloorDiv, Mod

from hone_import.aten.lowering import Call, lowers
from hone_import.aten.pointwise import by_template
from hone_import.aten.text import Index, number_text, operand
from hone_import.aten.views import guarded, indices_at
from hone_import.aten.writer import Shape, Value


def _for_each(rank: int, values: Sequence[Index]) -> list[Index]:
    return list(values) * (rank // len(values))


@dataclass(frozen=True)
class Window:
    """Over the last dimensions of a tensor."""

    extents: Shape
    stride: Sequence[Index]
    padding: Sequence[Index]
    dilation: Sequence[Index] = (1,)
    may_overhang: bool = False
    """The last window may reach past the padding."""

    def places(self, at: Sequence[Index], taps: Sequence[Index]) -> list[Index]:
        rank = len(self.extents)
        steps = (_for_each(rank, values) for values in (self.stride, self.padding, self.dilation))
        return [
            i * stride - padding + tap * dilation
            for i, tap, stride, padding, dilation in zip(at[-rank:], taps, *steps, strict=True)
        ]

    def conditions(self, places: Sequence[Index]) -> list[str]:
        conditions = []
        for place, size, padding in zip(places, self.extents, _for_each(len(places), self.padding), strict=True):
            conditions += [f"{number_text(place)} >= 0"] if padding != 0 else []
            conditions += [f"{number_text(place)} < {number_text(size)}"] if padding != 0 or self.may_overhang else []
        return conditions


def _pooled(
    call: Call, name: str, reducer: str, x: Value, size: Sequence[Index], window: Window, outside: str
) -> Value:
    def term(at: list[Index], taps: list[Index]) -> str:
        places = window.places(at, taps)
        return guarded(window.conditions(places), x.at([*at[: -len(places)], *places]), outside)

    return call.writer.reduced(name, call.shape, call.dtype, reducer, tuple(size), term)


@lowers("max_pool2d_with_indices max_pool3d_with_indices")
def _max_pool(
    call: Call, x: Value, kernel_size: Sequence[Index], stride: Sequence[Index], ceil_mode: bool, **steps: Any
) -> list[Value]:
    rank = int(call.name[len("max_pool")])
    x, size = call.writer.named("x", x), _for_each(rank, kernel_size)
    window = Window(x.shape[-rank:], stride or size, **steps, may_overhang=ceil_mode)
    lowest = "-inf" if call.dtype.is_floating_point else str(torch.iinfo(call.dtype).min + 1) + " - 1"
    tap = _pooled(call, "tap", "argmax", x, size, window, lowest)

    def offset(at: list[Index]) -> str:
        digits = [
            f"{tap.at(at)} // {number_text(math.prod(size[i + 1 :]))} % {number_text(size[i])}" for i in range(rank)
        ]
        places = window.places(at, [sympy.Symbol(f"({digit})") for digit in digits])
        return " + ".join(
            f"max({number_text(place)}, 0) * {operand(number_text(math.prod(window.extents[i + 1 :])))}"
            for i, place in enumerate(places)
        )

    return [_pooled(call, "pooled", "max", x, size, window, lowest), Value(call.shape, torch.int64, offset)]


@lowers("avg_pool2d avg_pool3d")
def _average_pool(
    call: Call,
    x: Value,
    kernel_size: Sequence[Index],
    stride: Sequence[Index],
    padding: Sequence[Index],
    **options: Any,
) -> Value:
    rank = int(call.name[len("avg_pool")])
    size = _for_each(rank, kernel_size)
    window = Window(x.shape[-rank:], stride or size, padding, may_overhang=options["ceil_mode"])
    total = _pooled(call, "pooled", "sum", x, size, window, "0")
    counts_all = not options["ceil_mode"] and (options["count_include_pad"] or not any(padding))
    if options["divisor_override"] or counts_all:
        return by_template(call, "{x} / {count}", x=total, count=options["divisor_override"] or math.prod(size))
    margins = _for_each(rank, padding if options["count_include_pad"] else [0])

    def count(at: list[Index]) -> str:
        spans = zip(window.places(at, [0] * rank), size, window.extents, margins, strict=True)
        ends = ((first + taps, end + margin, first, -margin) for first, taps, end, margin in spans)
        return " * ".join("(min({}, {}) - max({}, {}))".format(*map(number_text, four)) for four in ends)

    return by_template(call, "{x} / {count}", x=total, count=call.value(count))


@lowers("_adaptive_avg_pool2d _adaptive_avg_pool3d")
def _adaptive_average_pool(call: Call, x: Value, output_size: Sequence[Index]) -> Value:
    rank = len(output_size)
    sizes = [
        (sympy.sympify(whole), sympy.sympify(count)) for whole, count in zip(x.shape[-rank:], output_size, strict=True)
    ]

    def spans(at: list[Index]) -> list[tuple[Index, Index]]:
        return [
            (FloorDiv(i * whole, count), FloorDiv((i + 1) * whole + count - 1, count))
            for i, (whole, count) in zip(at[-rank:], sizes, strict=True)
        ]

    def term(at: list[Index], taps: list[Index]) -> str:
        places = [(first + tap, end) for (first, end), tap in zip(spans(at), taps, strict=True)]
        conditions = [f"{number_text(place)} < {number_text(end)}" for place, end in places]
        return guarded(conditions, x.at([*at[:-rank], *(place for place, _ in places)]), "0")

    total = call.writer.reduced(
        "pooled", call.shape, call.dtype, "sum", tuple(FloorDiv(whole, count) + 2 for whole, count in sizes), term
    )
    count = call.value(lambda at: " * ".join(operand(number_text(end - first)) for first, end in spans(at)))
    return by_template(call, "{x} / {count}", x=total, count=count)


@lowers("convolution")
def _convolution(
    call: Call, weight: Value, bias: Value | None, transposed: bool, groups: Index, **arguments: Any
) -> Value:
    x, rank = arguments["input"], len(weight.shape) - 2
    window = Window(x.shape[2:], arguments["stride"], arguments["padding"], arguments["dilation"])
    inputs, outputs = (FloorDiv(sympy.sympify(shape[1]), sympy.sympify(groups)) for shape in (x.shape, call.shape))
    inputs, outputs = (inputs, weight.shape[1]) if transposed else (weight.shape[1], outputs)

    def term(at: list[Index], inner: list[Index]) -> str:
        group = 0 if groups == 1 else FloorDiv(sympy.sympify(at[1]), sympy.sympify(outputs))
        channel, taps = group * inputs + inner[0], inner[1:]
        if transposed:
            places, conditions = _transposed_places(window, at[2:], taps)
        else:
            places = window.places(at, taps)
            conditions = window.conditions(places)
        factor = weight.at([channel, at[1] - group * outputs, *taps] if transposed else [at[1], *inner])
        return f"{operand(guarded(conditions, x.at([at[0], channel, *places]), '0'))} * {operand(factor)}"

    if transposed and set(window.stride) != {1}:
        total = _by_phases(call, x, weight, window, inputs, outputs)
    else:
        total = call.writer.reduced("convolution", call.shape, call.dtype, "sum", (inputs, *weight.shape[-rank:]), term)
    return total if bias is None else call.value(lambda at: f"{total.at(at)} + {operand(bias.at([at[1]]))}")


def _transposed_places(window: Window, at: Sequence[Index], taps: Sequence[Index]) -> tuple[list[Index], list[str]]:
    """The elements of the input whose windows have `at` as these taps, and when there are such."""
    places, conditions = [], []
    steps = (_for_each(len(at), values) for values in (window.stride, window.padding, window.dilation))
    for i, tap, size, stride, padding, dilation in zip(at, taps, window.extents, *steps, strict=True):
        start = sympy.sympify(i + padding - tap * dilation)
        places.append(FloorDiv(start, sympy.sympify(stride)))
        conditions += [f"{number_text(start)} >= 0", f"{number_text(start)} < {number_text(size * stride)}"]
        conditions += [f"{operand(number_text(start))} % {number_text(stride)} == 0"] if stride != 1 else []
    return places, conditions


def _by_phases(call: Call, x: Value, weight: Value, window: Window, inputs: Index, outputs: Index) -> Value:
    """A transposed convolution. The outputs at each remainder of its stride are a convolution with some of its taps."""
    rank = len(window.extents)
    strides, paddings, dilations = (_for_each(rank, one) for one in (window.stride, window.padding, window.dilation))
    size = [(k - 1) * d + 1 for k, d in zip(weight.shape[2:], dilations, strict=True)]
    steps = [
        FloorDiv(sympy.sympify(n + p - 1), sympy.sympify(s)) + 1
        for n, p, s in zip(call.shape[2:], paddings, strides, strict=True)
    ]
    tap_counts = [FloorDiv(sympy.sympify(k + s - 1), sympy.sympify(s)) for k, s in zip(size, strides, strict=True)]

    def term(at: list[Index], inner: list[Index]) -> str:
        group = 0 if outputs == call.shape[1] else FloorDiv(sympy.sympify(at[2]), sympy.sympify(outputs))
        channel = group * inputs + inner[0]
        taps = [
            phase + stride * tap
            for phase, stride, tap in zip(indices_at(at[0], strides), strides, inner[1:], strict=True)
        ]
        places = [step - tap for step, tap in zip(at[3:], inner[1:], strict=True)]
        is_tap = [
            f"{number_text(tap)} < {number_text(k)}"
            for tap, k, s in zip(taps, size, strides, strict=True)
            if k % s != 0
        ]
        is_tap += [
            f"{operand(number_text(tap))} % {number_text(d)} == 0"
            for tap, d in zip(taps, dilations, strict=True)
            if d != 1
        ]
        taps = [FloorDiv(sympy.sympify(tap), sympy.sympify(d)) for tap, d in zip(taps, dilations, strict=True)]
        is_inside = Window(window.extents, (1,), (1,)).conditions(places)
        element = guarded([*is_tap, *is_inside], x.at([at[1], channel, *places]), "0")
        factor = guarded(is_tap, weight.at([channel, at[2] - group * outputs, *taps]), "0")
        return f"{operand(element)} * {operand(factor)}"

    shape = (math.prod(strides), *call.shape[:2], *steps)
    phases = call.writer.reduced("phases", shape, call.dtype, "sum", (inputs, *tap_counts), term)

    def at(indices: list[Index]) -> str:
        places = [sympy.sympify(i + padding) for i, padding in zip(indices[2:], paddings, strict=True)]
        number: Index = 0
        for place, stride in zip(places, strides, strict=True):
            number = number * stride + Mod(place, sympy.sympify(stride))
        return phases.at([number, *indices[:2], *map(FloorDiv, places, map(sympy.sympify, strides))])

    return call.value(at)
