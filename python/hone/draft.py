"""The contents of a `task.toml` for a function and example arguments."""

import math
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction
from typing import Any

from .arrays import Array, call_counting, is_array, is_torch, type_of, zeros_like
from .axes import Dimension, FreeAxis, find_axes
from .engine import Json
from .errors import BadInput

_NARROW_TYPES = ("e5m2", "e4m3", "bf16", "f16")
_AXIS_NAMES = {1: ["n"], 2: ["rows", "cols"]}


def draft_task(function: Callable[..., Any], examples: Mapping[str, Any], fixed: Collection[int] = ()) -> Json:
    """Its arguments are the outputs, the input tensors, the axes and the other scalars, as in the shipped tasks."""
    values = list(examples.values())
    tensors = {name: value for name, value in examples.items() if is_array(value)}
    if not tensors or any(0 in tensor.shape for tensor in tensors.values()):
        raise BadInput("the examples must include a tensor, and no empty one")
    outputs, flops = _call_on_copies(function, examples)

    axes: dict[str, FreeAxis] = {}
    for axis in find_axes(function, values, fixed):
        axes[_unused(_axis_name(axis, examples), {*examples, *axes})] = axis
    moving = {dimension: name for name, axis in axes.items() for dimension in axis.inputs}
    following = {
        dimension: _scaled(name, factor) for name, axis in axes.items() for dimension, factor in axis.outputs.items()
    }
    output_names = [_unused("y" if len(outputs) == 1 else f"y{o}", examples) for o in range(len(outputs))]
    largest = {name: max(1024, 4 * axis.size) for name, axis in axes.items()}

    table: Json = {"reference": "reference.py"}
    if flops:
        factors = [name for name, axis in axes.items() for _ in range(axis.flops_power)]
        table["flops"] = " * ".join([f"{flops / math.prod(axes[name].size for name in factors):.15g}", *factors])
    # Eager code rounds each intermediate to its type, so a kernel may too.
    if narrow := [name for name in _NARROW_TYPES if name in map(type_of, [*tensors.values(), *outputs])]:
        table["precision"] = narrow[0]
    elif any(is_torch(tensor) and type_of(tensor) == "f32" for tensor in tensors.values()):
        from .pytorch.cudnn import uses_cudnn

        if uses_cudnn(function, values):
            table["precision"] = "tf32"
    table["args"] = [
        *(_tensor("out", name, outputs[o], o, following) for o, name in enumerate(output_names)),
        *(_tensor("in ", name, values[v], v, moving) for v, name in enumerate(examples) if name in tensors),
        *(f"{'i32' if largest[name] < 2**31 else 'i64'} {name}" for name in axes),
        *(_scalar(name, value, tensors.values()) for name, value in examples.items() if name not in tensors),
    ]
    table["axes"] = {
        name: {"min": axis.step, "max": largest[name], **({"step": axis.step} if axis.step > 1 else {})}
        for name, axis in axes.items()
    }
    # Integers that are never negative may be indices, so they stay within those seen.
    table["inputs"] = {
        name: f"index({_index_bound(int(tensor.max()), axes)})"
        for name, tensor in tensors.items()
        if type_of(tensor)[0] in "iu" and int(tensor.min()) >= 0
    }
    table["shapes"] = [{name: axis.size for name, axis in axes.items()}]
    return table


def _call_on_copies(function: Callable[..., Any], examples: Mapping[str, Any]) -> tuple[list[Array], int]:
    copies = dict(examples)
    for name, value in examples.items():
        if is_array(value):
            copies[name] = zeros_like(value, value.shape)
            copies[name][...] = value
    outcome = call_counting(function, list(copies.values()))
    for name, value in examples.items():
        if is_array(value) and ((copies[name] != value) & (value == value)).any():
            raise BadInput(f"the function changes '{name}'; return the result instead")
    return outcome


def _index_bound(largest: int, axes: Mapping[str, FreeAxis]) -> str:
    """No larger than any axis that the indices could point into."""
    bound = str(largest + 1)
    for name, axis in axes.items():
        if axis.size > largest:
            bound = f"min({bound}, {name})"
    return bound


def _axis_name(axis: FreeAxis, examples: Mapping[str, Any]) -> str:
    v, d = axis.inputs[0]
    name, value = list(examples.items())[v]
    return _AXIS_NAMES[value.ndim][d] if v == 0 and value.ndim in _AXIS_NAMES else f"{name}_{d}"


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(name + "_", taken) if name in taken else name


def _scaled(name: str, factor: Fraction) -> str:
    times = f" * {factor.numerator}" if factor.numerator != 1 else ""
    return name + times + (f" / {factor.denominator}" if factor.denominator != 1 else "")


def _tensor(role: str, name: str, example: Array, place: int, extents: Mapping[Dimension, str]) -> str:
    shape = [extents.get((place, d), str(size)) for d, size in enumerate(example.shape)]
    return f"{role} {type_of(example)} {name}[{', '.join(shape) or 1}]"


def _scalar(name: str, value: object, tensors: Collection[Array]) -> str:
    if isinstance(value, bool):
        return f"bool {name} = {int(value)}"
    if isinstance(value, int):
        return f"{'i32' if abs(value) < 2**31 else 'i64'} {name} = {value}"
    if isinstance(value, float) and math.isfinite(value):
        return f"{'f64' if 'f64' in map(type_of, tensors) else 'f32'} {name} = {value!r}"
    raise BadInput(f"'{name}' is {value!r}; an example must be a tensor, a finite number or a bool")
