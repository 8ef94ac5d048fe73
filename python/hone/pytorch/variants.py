"""Which of an export's kernels takes a call."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from ..engine import Json
from ..expression import Expression, read_expression
from ..interface import Argument, Interface, Sizes
from .memory import dtype_of

Scope = dict[str, Any]


@dataclass(frozen=True)
class Variant:
    alignment: int
    constants: Scope
    defines: dict[str, Expression]
    requirements: list[Expression]
    record: Json

    def scope_at(self, sizes: Scope) -> Scope | None:
        """The sizes with the kernel's macros, or None if it does not take them."""
        scope = {**self.constants, **sizes}
        try:
            for name, value in self.defines.items():
                scope[name] = value.evaluate(scope)
            return scope if all([requirement.evaluate(scope) for requirement in self.requirements]) else None
        except (ZeroDivisionError, ValueError):
            return None

    def steps_at(self, scope: Scope) -> Iterator[tuple[int, Scope]]:
        """The places of a launch form's steps in the order of a run, each with the index of its loop."""
        done = 0
        for loop in self.record["loops"]:
            yield from ((place, scope) for place in range(done, loop["first"]))
            done = loop["end"]
            for index in range(read_expression(loop["count"]).evaluate(scope)):
                yield from ((place, {**scope, loop["index"]: index}) for place in range(loop["first"], done))
        yield from ((place, scope) for place in range(done, len(self.record["steps"])))


def read_variant(record: Json) -> Variant:
    defines = {name: read_expression(value) for name, value in record["defines"].items()}
    requirements = list(map(read_expression, record["requirements"]))
    return Variant(record["alignment"], record["constants"], defines, requirements, record)


def fixed_numbers(interface: Interface, backend: str) -> Scope:
    """`SM_COUNT`, and the scalars that no size changes."""
    scalars = [a for a in interface.arguments if a.role == "scalar" and not a.value.names()]
    if backend == "cuda" and torch.cuda.is_available():
        processors = torch.cuda.get_device_properties(torch.cuda.current_device()).multi_processor_count
    else:
        processors = len(os.sched_getaffinity(0))
    return {"SM_COUNT": processors, **{a.name: rounded(a, a.value.evaluate({})) for a in scalars}}


def with_scalars(interface: Interface, known: Sizes | Scope, exact: bool) -> Scope:
    """Adds the scalars that follow from the sizes. Only if they are `exact` are they rounded, which needs a tensor."""
    scope = dict(known)
    for scalar in interface.arguments:
        if scalar.role == "scalar" and scalar.name not in scope:
            value = scalar.value.evaluate(scope)
            scope[scalar.name] = rounded(scalar, value) if exact else value
    return scope


def rounded(scalar: Argument, value: float) -> Any:
    """As the scalar's type holds it."""
    return torch.tensor(value, dtype=torch.float64).to(dtype_of(scalar.type)).item() if scalar.value.real else value
