"""A KernelBench problem as a task: its weights become arguments, and its sizes axes."""

import functools
import inspect
import json
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from hone_import import draft as drafts
from hone_import.aten import Node, Tracer, add_formula
from hone_import.draft import BadInputError, Document, Draft, Names, TaskFile, Value
from hone_import.flops import add_flops
from hone_import.rehearsal import BETWEEN_0_AND_1, copied, inputs_with_a_domain, repeats_itself
from hone_import.sizes import Point, SizeFormula
from hone_import.survey import Slot, Survey, Trace
from hone_import.trace import trace
from hone_import.weights import is_weight, rule_for_weight
from hone_worker.module_kernel import Binding, outputs_in
from hone_worker.problem import OnDevice, Problem, layers_with_dropout, tensors_of

SETTING = re.compile(r"kernel|stride|pad|dilation|pool|window|patch|group", re.IGNORECASE)
MOST_ELEMENTS_ON_CPU = 2**23
MOST_FLOPS_ON_CPU = 2**31


@dataclass
class Behaviour:
    """What a real run at small sizes showed."""

    weights: dict[Slot, tuple[torch.Tensor, torch.Tensor]]
    """The values of each in two models."""
    overwritten: list[Slot]
    bounded: list[Slot]
    has_dropout: bool


def import_problem(document: Document, fixed_shapes: bool) -> Draft:
    file = Path(document.name)
    source = document.text.split("\n# Added by `hone init`")[0]
    try:
        problem = _load(source, file)
        survey = _survey(problem)
        behaviour = _rehearse(problem, survey, file)
    except BadInputError:
        raise
    except (Exception, SystemExit) as error:
        raise BadInputError(f"{file}: it fails with {drafts.describe(error, str(file))}") from error

    slots = [slot for slot in survey.original.numbers if slot.kind == "output"]
    slots += [slot for slot in survey.original.numbers if slot.kind == "input"] + list(behaviour.weights)
    formulas = survey.find_formulas(slots)
    names = _name_slots(problem, slots)

    draft = Draft(drafts.folder_name(file.stem))
    task = TaskFile(
        description=" ".join((problem.module.Model.__doc__ or file.stem).strip().split("\n\n")[0].split()),
        args=[_argument(slot, names[slot], formulas[slot]) for slot in slots],
        precision=drafts.precision_of((slot.dtype for slot in slots), survey.original.flops),
    )
    _add_sizes(task, draft, survey, fixed_shapes)
    add_flops(
        task, draft, lambda at: survey.working_trace_at(at).flops, survey.ranges, survey.small, survey.witnesses()
    )
    _add_inputs(task, draft, behaviour, names, formulas, list(survey.sizes_at(survey.target)))
    if behaviour.has_dropout:
        draft.notes.append("dropout is switched off, in kernels too, since random results cannot be compared")

    sizes = {} if fixed_shapes else survey.target
    run = functools.partial(_traced, problem, survey, names, formulas)
    add_formula(task, draft, run, sizes, [*names.values(), *survey.sizes])

    inputs = [slot for slot in slots if slot.kind == "input"]
    binding = Binding(
        inputs=[names[slot] for slot in inputs],
        weights={names[slot]: str(slot.key) for slot in behaviour.weights},
        dimensionless=[names[slot] for slot in inputs if isinstance(slot.dtype, torch.dtype) and slot.rank == 0],
        overwritten=[names[slot] for slot in behaviour.overwritten],
    )
    members = json.dumps({key: value for key, value in asdict(binding).items() if value or key == "inputs"}, indent=4)
    draft.texts["reference.py"] = drafts.fill_template("bound_problem.txt", source=source.rstrip(), binding=members)
    draft.texts["task.toml"] = task.text()
    if fixed_shapes:
        _add_allclose_task(task, draft, names, list(survey.sizes_at(survey.target)))
    return draft


def _load(source: str, file: Path) -> Problem:
    if "get_inputs" not in source or "class Model" not in source:
        raise BadInputError(f"{file}: a KernelBench problem defines `Model` and `get_inputs`, and this file does not")
    problem = Problem(source, str(file))
    if not hasattr(problem.module, "Model"):
        raise BadInputError(f"{file}: it defines no `Model`; name the problem here, and this solution to `hone check`")
    return problem


def _survey(problem: Problem) -> Survey:
    def run(sizes: Point, really: bool) -> Trace:
        return trace(problem, sizes, "cpu" if really else "meta")

    sizes = {name: size.value for name, size in problem.sizes.items()}
    try:
        survey = Survey(sizes, run, run({}, False))
    except Exception:
        reason = "the model does not run on PyTorch's meta device"
        survey = Survey(sizes, run, run({}, True), dict.fromkeys(sizes, reason))
    for name, value in sizes.items():
        if SETTING.search(name) or value == 1:
            survey.fixed.setdefault(name, "a setting of the operator, by its name or its value of 1")
        elif name in drafts.RESERVED or not name.isascii():
            survey.fixed.setdefault(name, "no axis can have that name")
    for slot, numbers in survey.original.numbers.items():
        is_allowed = drafts.type_of(slot.dtype) or (slot.kind == "input" and slot.dtype in (int, float, bool))
        if slot.kind != "buffer" and (not is_allowed or 0 in numbers[: slot.rank]):
            what = "is empty" if is_allowed else f"has the type {getattr(slot.dtype, '__name__', slot.dtype)}"
            raise BadInputError(
                f"{problem.module.__file__}: {slot.kind} {slot.key} {what}; hone takes numbers, and tensors of real "
                "numbers or integers, and compares tensors"
            )
    survey.find_ranges()
    return survey


def _rehearse(problem: Problem, survey: Survey, file: Path) -> Behaviour:
    slots = {str(slot.key): slot for slot in survey.original.numbers if slot.kind == "input"}
    with torch.no_grad(), OnDevice("cpu"):
        problem.resize(survey.sizes_at(survey.small))
        plain = problem.module.Model(*getattr(problem.module, "get_init_inputs", list)())
        model = problem.build(problem.module.Model, seed=1)
        first, second = copied(tensors_of(model)), tensors_of(plain)
        inputs = dict(zip(slots, problem.module.get_inputs(), strict=True))

        def run(values: Mapping[str, Any]) -> list[torch.Tensor]:
            return outputs_in(model(*values.values()))

        used = copied(inputs)
        run(used)
        after = copied(tensors_of(model))
        if not repeats_itself(run, inputs):
            raise BadInputError(
                f"{file}: the model gives other results each time, so no kernel could match it; have `get_inputs` "
                "supply what `forward` draws at random or keeps from call to call"
            )
        free = [key for key, slot in slots.items() if slot.origin == "random"]
        bounded = [slots[key] for key in inputs_with_a_domain(run, inputs, free)]

    def is_argument(slot: Slot, path: str) -> bool:
        if slot.kind == "buffer":
            return (
                path in after and torch.equal(first[path], after[path]) and is_weight(path, first[path], second[path])
            )
        return slot.kind == "parameter" and first[path].is_floating_point()

    paths = {slot: str(slot.key) for slot in survey.original.numbers if is_argument(slot, str(slot.key))}
    tensors = [key for key, value in inputs.items() if isinstance(value, torch.Tensor)]
    return Behaviour(
        weights={slot: (first[path], second[path]) for slot, path in paths.items()},
        overwritten=[slots[key] for key in tensors if used[key]._version > 0],
        bounded=bounded,
        has_dropout=bool(layers_with_dropout(plain)),
    )


def _traced(
    problem: Problem,
    survey: Survey,
    names: Mapping[Slot, str],
    formulas: Mapping[Slot, list[SizeFormula]],
    tracer: Tracer,
    sizes: Mapping[str, Any],
) -> dict[str, Node]:
    """The model is built at the symbolic sizes too, so that its weights and its settings follow them."""
    point = {**survey.target, **sizes}
    with OnDevice("cpu"):
        with tracer.symbols.environment.suppress_guards():
            problem.resize(survey.sizes_at(point))
            model = problem.build(problem.module.Model).requires_grad_(False)
        weights = tensors_of(model)
        inputs = []
        for slot, name in names.items():
            if slot.kind == "input":
                inputs.append(tracer.argument(name, slot, [formula.at(point) for formula in formulas[slot]]))
            elif slot.kind != "output":
                tracer.name(weights[str(slot.key)], name)
        results = tracer.results_of(lambda *arguments: outputs_in(model(*arguments)), *inputs)
    return dict(zip((name for slot, name in names.items() if slot.kind == "output"), results, strict=True))


def _name_slots(problem: Problem, slots: list[Slot]) -> dict[Slot, str]:
    parameters = list(inspect.signature(problem.module.Model.forward).parameters.values())[1:]
    positional = [parameter.name for parameter in parameters if parameter.kind != parameter.VAR_POSITIONAL]
    outputs = [slot for slot in slots if slot.kind == "output"]

    def wanted(slot: Slot) -> str:
        if isinstance(slot.key, str):
            return slot.key
        if slot.kind == "output":
            return "output" if len(outputs) == 1 else f"output_{slot.key}"
        return positional[slot.key] if slot.key < len(positional) else f"input_{slot.key}"

    names = Names(problem.sizes)
    return {slot: names.claim(wanted(slot)) for slot in slots}


def _argument(slot: Slot, name: str, formulas: list[SizeFormula]) -> str:
    if isinstance(slot.dtype, torch.dtype):
        role = "out" if slot.kind == "output" else "in"
        return drafts.tensor_argument(role, slot.dtype, name, [str(extent) for extent in formulas[: slot.rank]])
    if slot.constant is None:
        return f"i64 {name} = {formulas[0]}"
    return f"{'bool' if slot.dtype is bool else 'f32'} {name} = {drafts.number_text(slot.constant)}"


def _add_sizes(task: TaskFile, draft: Draft, survey: Survey, fixed_shapes: bool) -> None:
    for name, value in survey.sizes.items():
        if name in drafts.RESERVED or not name.isascii() or name in survey.followers:
            continue
        span = None if fixed_shapes else survey.ranges.get(name)
        steps = {"step": span.step} if span and span.step > 1 else {}
        task.axes[name] = {"min": span.least, "max": span.most, **steps} if span else value
    task.axes.update(survey.followers)
    task.args += [drafts.size_argument(name, 2 * value) for name, value in survey.sizes.items() if name in task.axes]
    if fixed_shapes:
        return

    for reason in dict.fromkeys(survey.fixed.values()):
        sizes = [f"{name} = {survey.sizes[name]}" for name, why in survey.fixed.items() if why == reason]
        draft.notes.append(f"{', '.join(sizes)} {'stays' if len(sizes) == 1 else 'stay'} fixed: {reason}")
    draft.notes += [f"{name} follows {axis}, as the model needs them equal" for name, axis in survey.followers.items()]
    if not survey.ranges:
        draft.notes.append("no size can vary, so kernels are checked only at the problem's own")
        return
    target: dict[str, Value] = dict(survey.target)
    smaller = _target_for_cpu(survey)
    task.shapes = [target] if smaller == target else [{**target, "on": "gpu"}, {**smaller, "on": "cpu"}]
    if smaller != target:
        draft.notes.append("the problem's sizes are the target on a GPU, and a CPU gets smaller ones")


def _target_for_cpu(survey: Survey) -> dict[str, int]:
    """Halves the axis that is furthest above its small value, until a CPU can check the model in seconds."""
    point = survey.target
    while found := survey.trace_at(point):
        axis = max(point, key=lambda name: point[name] / survey.small[name])
        is_small = found.elements() <= MOST_ELEMENTS_ON_CPU and sum(found.flops.values()) <= MOST_FLOPS_ON_CPU
        half = survey.ranges[axis].near(math.floor(point[axis] / 2))
        if is_small or half >= point[axis]:
            return point
        point = {**point, axis: half}
    return survey.target


def _add_inputs(
    task: TaskFile,
    draft: Draft,
    behaviour: Behaviour,
    names: dict[Slot, str],
    formulas: dict[Slot, list[SizeFormula]],
    axes: list[str],
) -> None:
    tensors = [slot for slot in names if slot.kind == "input" and isinstance(slot.dtype, torch.dtype)]
    if any(slot.origin == "computed" for slot in tensors):
        task.generate = "generate.py"
        draft.texts["generate.py"] = _generator([names[slot] for slot in tensors], axes)
        draft.notes.append("the inputs have a structure, so generate.py takes them from the problem's `get_inputs`")
    else:
        task.inputs |= {names[slot]: f"index({formulas[slot][-1]})" for slot in tensors if slot.origin == "index"}
        task.inputs |= {names[slot]: BETWEEN_0_AND_1 for slot in behaviour.bounded}
    task.inputs |= {names[slot]: rule_for_weight(formulas[slot], *values) for slot, values in behaviour.weights.items()}


def _generator(filled: list[str], axes: list[str]) -> str:
    return drafts.fill_template(
        "generate_from_problem.txt",
        parameters=", ".join([*filled, *axes]),
        sizes=", ".join(f'"{axis}": {axis}' for axis in axes),
        inputs=", ".join(f'"{name}": {name}' for name in filled),
    )


def _add_allclose_task(task: TaskFile, draft: Draft, names: Mapping[Slot, str], axes: list[str]) -> None:
    """KernelBench's own test: the problem's inputs and weights, its model in its own types, and a fixed tolerance."""
    filled = [name for slot, name in names.items() if slot.kind != "output" and isinstance(slot.dtype, torch.dtype)]
    bound = 1e-2 if task.precision in ("f16", "bf16") else 1e-4
    tolerance = {"rtol": bound, "atol": bound}
    own = replace(task, formula="", inputs={}, generate="generate.py", widen=False, tolerance=tolerance)
    files = {
        "task.toml": own.text(),
        "generate.py": _generator(filled, axes),
        "reference.py": draft.texts["reference.py"],
    }
    draft.texts |= {f"allclose/{name}": text for name, text in files.items()}
