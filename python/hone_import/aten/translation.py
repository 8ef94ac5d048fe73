"""From recorded operators to the text of a formula."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any

from torch.utils._pytree import tree_leaves, tree_map_only

from hone_import.aten.complex_numbers import Complex, lower_on_complex
from hone_import.aten.lowering import LOWERINGS, Call
from hone_import.aten.recording import Node, Operation, Symbols, Tracer
from hone_import.aten.text import NotCoveredError, number_text
from hone_import.aten.writer import Value, Writer, input_value
from hone_import.draft import Draft, Names, TaskFile, describe

FILE = "formula.txt"
LONGEST_INLINED = 60
"""The characters of an element's text. A longer one gets a line of its own."""

Run = Callable[[Tracer, Mapping[str, Any]], Mapping[str, Node]]
"""Runs the code with these values of the axes, and returns the task's outputs by name."""


def add_formula(task: TaskFile, draft: Draft, run: Run, sizes: Mapping[str, int], taken: Collection[str]) -> None:
    """As `formula_of`. A failure becomes a note."""
    try:
        draft.texts[FILE] = formula_of(run, sizes, taken)
        task.formula = FILE
    except NotCoveredError as reason:
        draft.notes.append(
            f"it has no formula, so hone cannot generate kernels, since {reason}; "
            "compute that part outside the task, write a formula, or name a kernel"
        )


def formula_of(run: Run, sizes: Mapping[str, int], taken: Collection[str]) -> str:
    """`sizes` has an example of each axis that can vary. `taken` are the task's names. Raises NotCoveredError."""
    try:
        return _formula(run, sizes, taken)
    except NotCoveredError:
        raise
    except Exception as error:
        raise NotCoveredError(f"it fails at symbolic sizes with {describe(error, '')}") from error


def _formula(run: Run, sizes: Mapping[str, int], taken: Collection[str]) -> str:
    pinned: set[str] = set()
    while True:
        symbols = Symbols()
        tracer = Tracer(symbols)
        point = {axis: size if axis in pinned else symbols.size(axis, size) for axis, size in sizes.items()}
        with tracer.recording():
            outputs = run(tracer, point)
        if not symbols.pinned_sizes():
            break
        pinned |= symbols.pinned_sizes()
    writer = Writer(Names([*taken, "inf", "nan", "require"]))
    values = _lower(outputs.values(), writer)
    for name, node in outputs.items():
        writer.write_output(name, values[node])
    return "".join(f"require {axis} == {sizes[axis]}\n" for axis in sorted(pinned)) + writer.text()


def _operands(operation: Operation) -> list[Node]:
    """Without those of which it takes only the shape."""
    takes_shape = (
        operation.name.endswith("_like")
        or operation.name.startswith("new_")
        or operation.name in ("copy", "fill", "zero")
    )
    arguments = {name: value for name, value in operation.arguments.items() if name != "x" or not takes_shape}
    return [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, Node)]


def _lower(outputs: Collection[Node], writer: Writer) -> dict[Node, Value]:
    uses, waiting = Counter(outputs), list(outputs)
    operations: set[Operation] = set()
    while waiting:
        operation = waiting.pop().operation
        if operation is not None and operation not in operations:
            operations.add(operation)
            uses.update(_operands(operation))
            waiting += _operands(operation)
    values = {node: _leaf_value(node) for node in uses if node.operation is None}
    for operation in sorted(operations, key=lambda one: one.number):
        results = _results(operation, values, writer)
        if any(uses[node] for node in operation.results[len(results) :]):
            raise NotCoveredError(f"only the first result of aten.{operation.origin} is covered")
        for node, value in zip(operation.results, results, strict=False):
            needs_line = isinstance(value, Value) and (
                uses[node] > 1 or (node not in outputs and _is_long(value, writer))
            )
            values[node] = writer.named(operation.name, value) if needs_line else value
    return values


def _is_long(value: Value, writer: Writer) -> bool:
    return not value.is_cheap and len(value.at([writer.spare_index()] * len(value.shape))) > LONGEST_INLINED


def _leaf_value(node: Node) -> Value:
    if node.name:
        return input_value(node.name, node.shape, node.dtype)
    if node.constant is None:
        raise NotCoveredError("it reads a constant tensor that is no argument of the task")
    return Value(node.shape, node.dtype, lambda _: number_text(node.constant), is_cheap=True)


def _results(operation: Operation, values: Mapping[Node, Value], writer: Writer) -> list[Value]:
    if not operation.name:
        raise NotCoveredError(f"the operator aten.{operation.origin} is not covered")
    first = operation.results[0]
    arguments = tree_map_only(Node, values.get, operation.arguments)
    if "split" in operation.name:
        arguments["shapes"] = [node.shape for node in operation.results]
    call = Call(operation.name, writer, first.shape, first.dtype.to_real(), operation.is_users)
    is_complex = any(isinstance(leaf, Complex) for leaf in tree_leaves(arguments))
    if first.dtype.is_complex and not is_complex and LOWERINGS[call.name].__module__ != Complex.__module__:
        raise NotCoveredError(f"it computes in {first.dtype}")
    results = lower_on_complex(call, arguments) if is_complex else LOWERINGS[call.name](call, **arguments)
    return results if isinstance(results, list) else [results]
