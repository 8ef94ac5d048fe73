"""A Python function with example arguments as a task. They are PyTorch's tensors or numpy's arrays, and numbers."""

import contextlib
import functools
import itertools
import math
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from hone_import import draft as drafts
from hone_import.draft import BadInputError, Draft, Names, TaskFile
from hone_import.flops import Counts, add_flops
from hone_import.sizes import SizeFormula
from hone_import.survey import Slot, Survey, Trace

Dimension = tuple[str, int]  # an example's name, and one of its dimensions

AXIS_NAMES = {1: ["n"], 2: ["rows", "cols"]}
LARGEST_GROUP_TO_SPLIT = 6


def is_array(value: object) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype")


def is_torch(value: object) -> bool:
    return hasattr(value, "new_zeros")


def _has_values(value: object) -> bool:
    return is_array(value) and not getattr(value, "is_meta", False)


def import_function(
    function: Callable[..., Any], examples: Mapping[str, Any], fixed: Collection[str] = (), draft: Draft | None = None
) -> TaskFile:
    """Its arguments are the outputs, the input tensors, the axes and the other scalars, as in the shipped tasks.

    The `fixed` examples keep their sizes. A `draft` gets the formula of a PyTorch function, or a note.
    """
    tensors = {name: value for name, value in examples.items() if is_array(value)}
    if not tensors or any(0 in tensor.shape for tensor in tensors.values()):
        raise BadInputError("the examples must include a tensor, and no empty one")
    survey = _survey(function, examples, fixed)
    slots = sorted(survey.original.numbers, key=lambda slot: slot.kind != "output")
    formulas = survey.find_formulas(slots)
    names, output_count = Names([*examples, *survey.sizes]), len(slots) - len(tensors)
    task = TaskFile("", precision=drafts.precision_of((slot.dtype for slot in slots), survey.original.flops))
    outputs = []
    for slot in slots:
        if not drafts.type_of(slot.dtype):
            raise BadInputError(f"a task cannot hold {slot.dtype}; its types are {', '.join(drafts.TYPES.values())}")
        name = str(slot.key) if slot.kind == "input" else names.claim("y" if output_count == 1 else f"y{slot.key}")
        outputs += [name] if slot.kind == "output" else []
        task.args.append(
            drafts.tensor_argument(slot.kind.removesuffix("put"), slot.dtype, name, [*map(str, formulas[slot])])
        )
    for axis, span in survey.ranges.items():
        most = (
            span.most if span.most + span.step <= survey.highest(survey.sizes[axis]) else _axis_end(survey.sizes[axis])
        )
        task.axes[axis] = {"min": span.least, "max": most, **({"step": span.step} if span.step > 1 else {})}
        task.args.append(drafts.size_argument(axis, most))
    task.args += [_scalar(name, value, slots) for name, value in examples.items() if name not in tensors]
    task.shapes = [dict(survey.target)]
    add_flops(
        task, Draft(""), lambda at: survey.working_trace_at(at).flops, survey.ranges, survey.small, survey.witnesses()
    )
    # Integers that are never negative may be indices, so they stay within those seen.
    for name, tensor in tensors.items():
        if drafts.type_of(tensor.dtype)[0] in "iu" and _has_values(tensor) and int(tensor.min()) >= 0:
            task.inputs[name] = f"index({_index_bound(int(tensor.max()), survey.target)})"
    if draft is not None and all(map(is_torch, tensors.values())):
        from hone_import.aten import add_formula

        run = functools.partial(_traced, function, examples, formulas, outputs)
        add_formula(task, draft, run, survey.target, [*examples, *survey.sizes, *outputs])
    return task


def _axis_end(example: int) -> int:
    return max(1024, 4 * example)


def _traced(
    function: Callable[..., Any],
    examples: Mapping[str, Any],
    formulas: Mapping[Slot, list[SizeFormula]],
    outputs: Sequence[str],
    tracer: Any,
    sizes: Mapping[str, Any],
) -> dict[str, Any]:
    def run(*arguments: Any) -> list[Any]:
        returned = function(*arguments)
        return list(returned) if isinstance(returned, tuple | list) else [returned]

    slots = {name: Slot("input", name, type(value), constant=value) for name, value in examples.items()}
    slots |= {str(slot.key): slot for slot in formulas if slot.kind == "input"}
    arguments = [
        tracer.argument(name, slot, [size.at(sizes) for size in formulas.get(slot, [])]) for name, slot in slots.items()
    ]
    return dict(zip(outputs, tracer.results_of(run, *arguments), strict=True))


def _survey(function: Callable[..., Any], examples: Mapping[str, Any], fixed: Collection[str]) -> Survey:
    def run(sizes: Mapping[Dimension, int], really: bool) -> Trace:
        def zeros(name: str, like: Any) -> Any:
            shape = [sizes.get((name, place), size) for place, size in enumerate(like.shape)]
            if is_torch(like):
                return like.new_zeros(shape, device="meta" if not really else "cpu" if like.is_meta else like.device)
            return sys.modules["numpy"].zeros(shape, like.dtype)

        return _trace(function, {name: zeros(name, v) if is_array(v) else v for name, v in examples.items()})

    original, needs_memory = _trace_on_copies(function, examples), True
    # Tensors without memory cost nothing, and no kernel of PyTorch's can trip over sizes that do not fit together.
    with contextlib.suppress(Exception):
        original, needs_memory = run({}, False), False

    def try_sizes(sizes: Mapping[Dimension, int]) -> Trace:
        """The meta device accepts some sizes that real operators refuse."""
        trace = run(sizes, needs_memory)
        return run(sizes, True) if trace.is_quick() and not needs_memory else trace

    names, axes = Names(examples), {}
    for group in sorted(
        _groups(examples, fixed, original.filters, try_sizes),
        key=lambda g: (list(examples).index(g[0][0]), g),
    ):
        name, place = group[0]
        usual = AXIS_NAMES.get(examples[name].ndim) if name == next(iter(examples)) else None
        axes[names.claim(usual[place] if usual else f"{name}_{place}")] = group

    def run_at(point: Mapping[str, int], really: bool) -> Trace:
        return run(
            {dimension: size for axis, size in point.items() for dimension in axes[axis]}, really or needs_memory
        )

    sizes = {axis: examples[group[0][0]].shape[group[0][1]] for axis, group in axes.items()}
    # Sizes far above the examples' could take all the memory.
    survey = Survey(sizes, run_at, original, highest=(lambda value: max(value, 24)) if needs_memory else _axis_end)
    survey.find_ranges()
    return survey


def _groups(
    examples: Mapping[str, Any],
    fixed: Collection[str],
    filters: Sequence[int],
    run: Callable[[Mapping[Dimension, int]], Trace],
) -> Iterator[tuple[Dimension, ...]]:
    """The sets of dimensions that can change together, and no fewer of them. A convolution's filter keeps its size."""
    alike: dict[int, list[Dimension]] = {}
    for name, value in examples.items():
        for place, size in enumerate(value.shape if is_array(value) and name not in fixed else ()):
            if size > 1:
                alike.setdefault(size, []).append((name, place))
    small: dict[Dimension, int] = {}

    def works(group: Sequence[Dimension], size: int) -> bool:
        try:
            return size > 0 and run(small | dict.fromkeys(group, size)).filters == filters
        except Exception:
            return False

    # Only small sizes are really run.
    for size, dimensions in sorted(alike.items(), reverse=True):
        small |= dict.fromkeys(dimensions, next((s for s in (7, 14, 56) if s < size and works(dimensions, s)), size))
    for size, dimensions in alike.items():
        # Sizes may be equal by chance, so the smallest groups come first. Some need only be no larger than others.
        counts = range(1, len(dimensions) + 1) if len(dimensions) <= LARGEST_GROUP_TO_SPLIT else [len(dimensions)]
        free, now = set(dimensions), small[dimensions[0]]
        for group in (group for count in counts for group in itertools.combinations(dimensions, count)):
            moves = (any(works(group, now + sign * step) for step in (1, 2, 8)) for sign in (-1, 1))
            if free.issuperset(group) and (
                (now != size or any(moves)) if len(group) == len(dimensions) else all(moves)
            ):
                free -= set(group)
                yield group


def _trace(function: Callable[..., Any], values: Mapping[str, Any]) -> Trace:
    flops: Counts = {}
    filters: list[int] = []
    if any(map(is_torch, values.values())):
        from hone_import.flop_counter import ListFilters, count_flops

        with ListFilters(filters):
            returned, flops = count_flops(lambda: function(*values.values()))
    else:
        with sys.modules["numpy"].errstate(all="ignore"):
            returned = function(*values.values())
    outputs = list(returned) if isinstance(returned, tuple | list) else [returned]
    if not outputs or not all(map(is_array, outputs)):
        raise BadInputError(
            f"the function returned {type(returned).__name__}; it must return a tensor, or a tuple of them"
        )
    numbers = {Slot("input", name, v.dtype, v.ndim): tuple(v.shape) for name, v in values.items() if is_array(v)}
    numbers |= {Slot("output", i, v.dtype, v.ndim): tuple(v.shape) for i, v in enumerate(outputs)}
    return Trace(numbers, flops, filters)


def _trace_on_copies(function: Callable[..., Any], examples: Mapping[str, Any]) -> Trace:
    copies = {
        name: v.detach().clone() if is_torch(v) else v.copy() if is_array(v) else v for name, v in examples.items()
    }
    traced = _trace(function, copies)
    for name, value in examples.items():
        if _has_values(value) and ((copies[name] != value) & (value == value)).any():
            raise BadInputError(f"the function changes '{name}'; return the result instead")
    return traced


def _index_bound(largest: int, sizes: Mapping[str, int]) -> str:
    """No larger than any axis that the indices could point into."""
    bound = str(largest + 1)
    for axis, size in sizes.items():
        if size > largest:
            bound = f"min({bound}, {axis})"
    return bound


def _scalar(name: str, value: object, tensors: Collection[Slot]) -> str:
    if isinstance(value, bool):
        return f"bool {name} = {int(value)}"
    if isinstance(value, int):
        return f"{drafts.size_argument(name, abs(value))} = {value}"
    if isinstance(value, float) and math.isfinite(value):
        return f"{'f64' if any(drafts.type_of(slot.dtype) == 'f64' for slot in tensors) else 'f32'} {name} = {value!r}"
    raise BadInputError(f"'{name}' is {value!r}; an example must be a tensor, a finite number or a bool")
