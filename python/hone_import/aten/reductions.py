"""Reductions, scans and matrix products."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from hone_import.aten.lowering import Call, lowers
from hone_import.aten.pointwise import by_template
from hone_import.aten.text import Index, filled, number_text, operand
from hone_import.aten.views import replaced
from hone_import.aten.writer import Value, text_at

Dimensions = int | Sequence[int] | None

_REDUCERS = {"amax": "max", "amin": "min", "any": "max", "all": "min"}


def _reduced(
    call: Call,
    name: str,
    reducer: str,
    x: Value,
    dim: Dimensions,
    term: Callable[[str, list[Index]], str] | None = None,
) -> Value:
    """It keeps the reduced dimensions, with a size of 1. `term(element, indices)` is what is combined."""
    dims = _dimensions(x, dim)

    def text(outer: list[Index], inner: list[Index]) -> str:
        at = [inner[dims.index(place)] if place in dims else index for place, index in enumerate(outer)]
        return term(x.at(at), at) if term else x.at(at)

    shape = tuple(1 if place in dims else size for place, size in enumerate(x.shape))
    return call.writer.reduced(name, shape, call.dtype, reducer, tuple(x.shape[place] for place in dims), text)


def _dimensions(x: Value, dim: Dimensions) -> list[int]:
    named = [dim] if isinstance(dim, int) else dim or range(len(x.shape))
    return sorted(place % len(x.shape) for place in named) if x.shape else []


def _result(call: Call, kept: Value, dim: Dimensions) -> Value:
    """Without the reduced dimensions, unless the operator keeps them."""
    dims = _dimensions(kept, dim) if len(call.shape) < len(kept.shape) else []

    def at(indices: list[Index]) -> str:
        left = iter(indices)
        return kept.at([0 if place in dims else next(left) for place in range(len(kept.shape))])

    return call.value(at, kept.is_cheap)


@lowers("sum prod mean amax amin argmax argmin")
def _reduction(call: Call, x: Value, dim: Dimensions = None, **_: Any) -> Value:
    return _result(call, _reduced(call, call.name, _REDUCERS.get(call.name, call.name), x, dim), dim)


@lowers("any all")
def _holds(call: Call, x: Value, dim: Dimensions = None, **_: Any) -> Value:
    kept = _reduced(call, call.name, _REDUCERS[call.name], x, dim, lambda element, _: f"bool({element})")
    return by_template(call, "bool({x})", x=_result(call, kept, dim))


@lowers("max min")
def _extreme(call: Call, x: Value, dim: int | None = None, other: Any = None, **_: Any) -> Value | list[Value]:
    if other is not None:
        return by_template(call, call.name + "({x}, {other})", x=x, other=other)
    x = call.writer.named("x", x)
    results = [_result(call, _reduced(call, name, name, x, dim), dim) for name in (call.name, f"arg{call.name}")]
    return results[0] if dim is None else [results[0], Value(call.shape, torch.int64, results[1].at, is_cheap=True)]


@lowers("var var_mean")
def _variance(
    call: Call, x: Value, dim: Dimensions = None, correction: Any = None, unbiased: bool = True, **_: Any
) -> Value | list[Value]:
    x = call.writer.named("x", x)
    mean = _reduced(call, "mean", "mean", x, dim)
    squares = _reduced(
        call, "squares", "sum", x, dim, lambda element, at: f"square({operand(element)} - {text_at(mean, at)})"
    )
    count = math.prod(x.shape[place] for place in _dimensions(x, dim))
    freedom = count - (int(unbiased) if correction is None else correction) if correction != 0 else count
    variance = by_template(
        call,
        "{x} / max({count}, 0)" if freedom != count else "{x} / {count}",
        x=_result(call, squares, dim),
        count=freedom,
    )
    return [variance, _result(call, mean, dim)] if call.name == "var_mean" else variance


@lowers("linalg_vector_norm")
def _norm(call: Call, x: Value, dim: Dimensions, **arguments: Any) -> Value:
    order = arguments["ord"]
    reducer, inside, outside = {
        2: ("sum", "square({x})", "sqrt({x})"),
        1: ("sum", "abs({x})", "{x}"),
        0: ("sum", "{x} != 0", "{x}"),
        math.inf: ("max", "abs({x})", "{x}"),
        -math.inf: ("min", "abs({x})", "{x}"),
    }.get(order, ("sum", f"pow(abs({{x}}), {number_text(order)})", f"pow({{x}}, 1 / {operand(number_text(order))})"))
    kept = _reduced(call, "norm", reducer, x, dim, lambda element, _: filled(inside, {"x": element}))
    return by_template(call, outside, x=_result(call, kept, dim))


@lowers("cumsum cumprod cummax cummin")
def _scan(call: Call, x: Value, dim: int, **_: Any) -> Value:
    if not x.shape or x.shape[dim] == 1:
        return x
    step, reducer = call.writer.spare_index(), call.name.removeprefix("cum")
    return call.writer.named(
        call.name, call.value(lambda at: f"{reducer}({step} <= {at[dim]}: {x.at(replaced(at, dim, step))})")
    )


@lowers("_cdist_forward")
def _distances(call: Call, x1: Value, x2: Value, p: float, **_: Any) -> Value:
    def difference(at: list[Index]) -> str:
        return f"{operand(text_at(x1, [*at[:-2], at[-1]]))} - {operand(text_at(x2, [*at[:-3], *at[-2:]]))}"

    return _norm(call, Value((*call.shape, x1.shape[-1]), call.dtype, difference), -1, ord=p)


@lowers("mm bmm")
def _product(call: Call, x: Value, mat2: Value) -> Value:
    def term(at: list[Index], inner: list[Index]) -> str:
        return f"{operand(x.at([*at[:-1], *inner]))} * {operand(mat2.at([*at[:-2], *inner, at[-1]]))}"

    return call.writer.reduced("product", call.shape, call.dtype, "sum", x.shape[-1:], term)
