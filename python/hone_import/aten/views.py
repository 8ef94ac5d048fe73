"""Operators that only move elements: views, concatenation, padding and gathers."""

import dataclasses
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import sympy
from torch.utils._sympy.functions import FloorDiv, Mod

from hone_import.aten.lowering import Call, lowers
from hone_import.aten.text import Index, NotCoveredError, filled, number_text, operand
from hone_import.aten.writer import Shape, Value, computed_index, text_at


def _moved(call: Call, x: Value, source: Callable[[list[Index]], Sequence[Index]], shape: Shape | None = None) -> Value:
    return Value(call.shape if shape is None else shape, x.dtype, lambda at: x.at(list(source(at))), x.is_cheap)


def replaced(indices: Sequence[Index], dim: int, index: Index) -> list[Index]:
    dim %= len(indices)
    return [*indices[:dim], index, *indices[dim + 1 :]]


def guarded(conditions: Sequence[str], inside: str, outside: str) -> str:
    return (
        f"{' && '.join(conditions)} ? {operand(inside) if '?' in inside else inside} : {outside}"
        if conditions
        else inside
    )


def _from_start(position: Index, size: Index) -> Index:
    return position + size if sympy.sympify(position).is_negative else position


def indices_at(offset: Index, shape: Sequence[Index]) -> list[Index]:
    digits = [FloorDiv(sympy.sympify(offset), sympy.sympify(math.prod(shape[dim + 1 :]))) for dim in range(len(shape))]
    return [Mod(digit, sympy.sympify(shape[dim])) if dim > 0 else digit for dim, digit in enumerate(digits)]


@lowers("as_strided")
def _strided(call: Call, x: Value, stride: Sequence[Index], storage_offset: Index, **_: Any) -> Value:
    """Of a contiguous tensor."""
    return _moved(call, x, lambda at: indices_at(sum(map(operator.mul, at, stride), storage_offset or 0), x.shape))


@lowers("alias clone contiguous detach lift_fresh lift_fresh_copy positive expand view_of")
def _same(call: Call, x: Value, **_: Any) -> Value:
    return call.value(lambda at: text_at(x, at), x.is_cheap)


@lowers("view _unsafe_view reshape _reshape_alias squeeze unsqueeze")
def _reshaped(call: Call, x: Value, dtype: Any = None, **_: Any) -> Value:
    """Each run of dimensions that has as many elements before as after is reshaped by itself."""
    if dtype not in (None, x.dtype):
        raise NotCoveredError("it reads a tensor's bits as another type")
    x = x.reshaped_from or x
    old = [place for place, size in enumerate(x.shape) if size != 1]
    new = [place for place, size in enumerate(call.shape) if size != 1]

    def is_seam(i: int, j: int) -> bool:
        excess = math.prod(x.shape[place] for place in old[i:]) - math.prod(call.shape[place] for place in new[j:])
        return bool(sympy.expand(excess) == 0)

    seams = [(i, j) for i in range(1, len(old)) for j in range(1, len(new)) if is_seam(i, j)]

    def source(at: list[Index]) -> list[Index]:
        indices: list[Index] = [0] * len(x.shape)
        for (i, j), (next_i, next_j) in itertools.pairwise([(0, 0), *seams, (len(old), len(new))]):
            offset: Index = sympy.Integer(0)
            for place in new[j:next_j]:
                offset = offset * call.shape[place] + at[place]
            for place, index in zip(
                old[i:next_i], indices_at(offset, [x.shape[dim] for dim in old[i:next_i]]), strict=True
            ):
                indices[place] = index
        return indices

    return dataclasses.replace(_moved(call, x, source), reshaped_from=x)


@lowers("permute transpose t")
def _permuted(call: Call, x: Value, dims: Sequence[int] | None = None, dim0: int = 0, dim1: int = -1) -> Value:
    order = [dim % len(x.shape) for dim in (range(len(x.shape)) if dims is None else dims)]
    if dims is None and order:
        order[dim0], order[dim1] = order[dim1], order[dim0]
    return _moved(call, x, lambda at: [at[order.index(dim)] for dim in range(len(order))])


@lowers("slice")
def _slice(call: Call, x: Value, dim: int, start: Index, step: Index, **_: Any) -> Value:
    first = _from_start(start or 0, x.shape[dim])
    return _moved(call, x, lambda at: replaced(at, dim, first + step * at[dim]))


@lowers("select")
def _select(call: Call, x: Value, dim: int, index: Index) -> Value:
    dim %= len(x.shape)
    return _moved(call, x, lambda at: [*at[:dim], _from_start(index, x.shape[dim]), *at[dim:]])


@lowers("flip")
def _flipped(call: Call, x: Value, dims: Sequence[int]) -> Value:
    flipped = {dim % len(x.shape) for dim in dims}
    return _moved(call, x, lambda at: [x.shape[dim] - 1 - i if dim in flipped else i for dim, i in enumerate(at)])


@lowers("roll")
def _rolled(call: Call, x: Value, shifts: Sequence[Index], dims: Sequence[int]) -> Value:
    if not dims and len(x.shape) > 1:
        raise NotCoveredError("it rolls a tensor without naming a dimension")

    def source(at: list[Index]) -> list[Index]:
        for shift, dim in zip(shifts, dims or [0], strict=True):
            at = replaced(
                at,
                dim,
                computed_index(f"{operand(number_text(at[dim] - shift))} % {operand(number_text(x.shape[dim]))}"),
            )
        return at

    return _moved(call, x, source)


@lowers("repeat")
def _repeated(call: Call, x: Value, repeats: Sequence[Index]) -> Value:
    def source(at: list[Index]) -> list[Index]:
        own = zip(at[::-1], x.shape[::-1], repeats[::-1], strict=False)
        return [i if times == 1 else Mod(sympy.sympify(i), sympy.sympify(size)) for i, size, times in own][::-1]

    return _moved(call, x, source)


@lowers("unfold")
def _unfolded(call: Call, x: Value, dimension: int, step: Index, **_: Any) -> Value:
    return _moved(call, x, lambda at: replaced(at[:-1], dimension, at[:-1][dimension] * step + at[-1]))


@lowers("split split_with_sizes unsafe_split")
def _split(call: Call, x: Value, dim: int, shapes: Sequence[Shape], **_: Any) -> list[Value]:
    def piece(shape: Shape, first: Index) -> Value:
        return _moved(call, x, lambda at: replaced(at, dim, first + at[dim]), shape)

    return [*map(piece, shapes, itertools.accumulate((shape[dim] for shape in shapes), initial=0))]


@lowers("cat")
def _concatenated(call: Call, tensors: Sequence[Value], dim: int) -> Value:
    pieces = [piece for piece in tensors if 0 not in piece.shape]
    starts = list(itertools.accumulate((piece.shape[dim] for piece in pieces), initial=0))

    def at(indices: list[Index]) -> str:
        texts = [
            piece.at(replaced(indices, dim, indices[dim] - start)) for piece, start in zip(pieces, starts, strict=False)
        ]
        text = texts.pop()
        for end in reversed(starts[1:-1]):
            text = guarded([f"{number_text(indices[dim])} < {number_text(end)}"], texts.pop(), text)
        return text

    return call.value(at)


@lowers("slice_scatter")
def _with_slice(call: Call, x: Value, src: Value, dim: int, start: Index, step: Index, **_: Any) -> Value:
    first = _from_start(start or 0, x.shape[dim])

    def at(indices: list[Index]) -> str:
        place = number_text(indices[dim])
        conditions = [f"{place} >= {number_text(first)}"] if first != 0 else []
        if sympy.expand(first + step * src.shape[dim] - x.shape[dim]) != 0:
            conditions.append(f"{place} < {number_text(first + step * src.shape[dim])}")
        if step != 1:
            conditions.append(f"{operand(number_text(indices[dim] - first))} % {operand(number_text(step))} == 0")
        inside = FloorDiv(sympy.sympify(indices[dim] - first), sympy.sympify(step))
        return guarded(conditions, src.at(replaced(indices, dim, inside)), x.at(indices))

    return call.value(at)


@lowers("select_scatter")
def _with_selection(call: Call, x: Value, src: Value, dim: int, index: Index) -> Value:
    dim %= len(x.shape)
    place = number_text(_from_start(index, x.shape[dim]))
    return call.value(
        lambda at: guarded([f"{number_text(at[dim])} == {place}"], src.at([*at[:dim], *at[dim + 1 :]]), x.at(at))
    )


@lowers("scatter")
def _with_one_scattered(
    call: Call, x: Value, dim: int, index: Value, src: Any = None, value: Any = None, reduce: str | None = None
) -> Value:
    if index.shape != tuple(replaced(x.shape, dim, 1)) or reduce is not None:
        raise NotCoveredError("it scatters other than one element into each row")

    def at(indices: list[Index]) -> str:
        row = replaced(indices, dim, 0)
        return guarded(
            [f"{operand(index.at(row))} == {number_text(indices[dim])}"],
            src.at(row) if src else number_text(value),
            x.at(indices),
        )

    return call.value(at)


@lowers("constant_pad_nd")
def _padded(call: Call, x: Value, pad: Sequence[Index], value: Any) -> Value:
    def at(indices: list[Index]) -> str:
        conditions = []
        for dim, before, after in zip(itertools.count(-1, -1), pad[::2], pad[1::2]):
            if not sympy.sympify(before).is_nonpositive:
                conditions.append(f"{number_text(indices[dim])} >= {number_text(before)}")
            if not sympy.sympify(after).is_nonpositive:
                conditions.append(f"{number_text(indices[dim])} < {number_text(x.shape[dim] + before)}")
            indices = replaced(indices, dim, indices[dim] - before)
        return guarded(conditions, x.at(indices), number_text(value))

    return call.value(at)


@lowers("gather")
def _gathered(call: Call, x: Value, dim: int, index: Value, **_: Any) -> Value:
    places = call.writer.named("index", index)
    return _moved(call, x, lambda at: replaced(at, dim, computed_index(places.at(at))))


@lowers("embedding")
def _embedded(call: Call, weight: Value, indices: Value, **_: Any) -> Value:
    rows = call.writer.named("index", indices)
    return _moved(call, weight, lambda at: [computed_index(rows.at(at[:-1])), at[-1]])


@lowers("index_select")
def _chosen(call: Call, x: Value, dim: int, index: Value) -> Value:
    places = call.writer.named("index", index)
    return _moved(call, x, lambda at: replaced(at, dim, computed_index(text_at(places, [at[dim]]))))


@lowers("index _unsafe_index")
def _indexed(call: Call, x: Value, indices: Sequence[Value | None]) -> Value:
    """The indices' own dimensions stand where theirs were if those are neighbours, and else in front."""
    given = {dim: call.writer.named("index", index) for dim, index in enumerate(indices) if index is not None}
    rank = len(call.shape) - len(x.shape) + len(given)
    first = min(given) if max(given) - min(given) < len(given) else 0

    def source(at: list[Index]) -> list[Index]:
        others = iter([*at[:first], *at[first + rank :]])

        def place(dim: int) -> Index:
            values = {"index": text_at(given[dim], at[first : first + rank]), "size": number_text(x.shape[dim])}
            return computed_index(filled("{index} < 0 ? {index} + {size} : {index}", values))

        return [place(dim) if dim in given else next(others) for dim in range(len(x.shape))]

    return _moved(call, x, source)
