"""Complex numbers between real tensors, as rotary embeddings have them. They can be made, moved and multiplied."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from torch.utils._pytree import tree_map_only

from hone_import.aten import views
from hone_import.aten.lowering import LOWERINGS, Call, lowers
from hone_import.aten.pointwise import by_template
from hone_import.aten.text import NotCoveredError, number_text
from hone_import.aten.writer import Value


@dataclasses.dataclass(frozen=True)
class Complex:
    real: Value
    imaginary: Value


@lowers("view_as_complex")
def _from_pairs(call: Call, x: Value) -> Complex:
    x = call.writer.named("pairs", x)
    return Complex(call.value(lambda at: x.at([*at, 0]), True), call.value(lambda at: x.at([*at, 1]), True))


@lowers("complex")
def _from_parts(call: Call, real: Value, imag: Value) -> Complex:
    return _named(call, "{real}", "{imag}", real=real, imag=imag)


@lowers("polar")
def _from_angle(call: Call, **arguments: Value) -> Complex:
    return _named(call, "{abs} * cos({angle})", "{abs} * sin({angle})", **arguments)


@lowers("view_as_real")
def _to_pairs(call: Call, x: Complex) -> Value:
    return call.value(
        lambda at: views.guarded([f"{number_text(at[-1])} == 0"], x.real.at(at[:-1]), x.imaginary.at(at[:-1]))
    )


def lower_on_complex(call: Call, arguments: Mapping[str, Any]) -> Any:
    """For an operator that is given a `Complex`."""
    lowering = LOWERINGS[call.name]
    if lowering is _to_pairs:
        return lowering(call, **arguments)
    x, other = arguments.get("x"), arguments.get("other")
    if call.name == "mul" and isinstance(x, Complex) and isinstance(other, Complex):
        parts = {"a": x.real, "b": x.imaginary, "c": other.real, "d": other.imaginary}
        return _named(call, "{a} * {c} - {b} * {d}", "{a} * {d} + {b} * {c}", **parts)
    if lowering.__module__ != views.__name__ or any(word in call.name for word in ("pad", "split", "scatter", "cat")):
        raise NotCoveredError(f"the operator aten.{call.name} is not covered for complex numbers")
    real = lowering(call, **tree_map_only(Complex, lambda number: number.real, dict(arguments)))
    return Complex(real, lowering(call, **tree_map_only(Complex, lambda number: number.imaginary, dict(arguments))))


def _named(call: Call, real_part: str, imaginary_part: str, **arguments: Value) -> Complex:
    return Complex(
        call.writer.named("real", by_template(call, real_part, **arguments)),
        call.writer.named("imaginary", by_template(call, imaginary_part, **arguments)),
    )
