"""Runs a KernelBench `ModelNew`, or a problem's own `Model`, as a kernel: on the judge's inputs and weights."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import nn

from hone_worker.problem import OnDevice, Problem, tensors_of
from hone_worker.signature import Signature


@dataclass(frozen=True)
class Binding:
    """How a task's arguments reach a model. `hone init` writes it at the end of reference.py, as `hone_binding`."""

    inputs: list[str]
    """Those of `forward`, in order."""
    weights: dict[str, str] = field(default_factory=dict)
    """The path of each in the problem's model."""
    dimensionless: list[str] = field(default_factory=list)
    overwritten: list[str] = field(default_factory=list)
    """Inputs that the problem's model writes to, so that every model gets a copy."""


def adapt(module: ModuleType, signature: Signature) -> Callable[[Mapping[str, Any]], Any]:
    """Builds the module's model at one shape."""
    model_class = getattr(module, "ModelNew", None) or module.Model
    problem = _problem_in(signature.task_folder)
    with OnDevice(signature.device):
        if problem is None:
            model = model_class(*getattr(module, "get_init_inputs", list)())
        else:
            problem.resize(signature.axes)
            vars(module).update({name: getattr(problem.module, name) for name in _repeated_names(module, problem)})
            model = problem.build(model_class)
    model.to(signature.device)
    if signature.widened:
        model.double()

    binding = _binding_by_names(model, signature) if problem is None else Binding(**problem.module.hone_binding)
    shapes = {argument.name: argument.shape or () for argument in signature.arguments}
    # Looked up at each run, since `to` in a model's `forward` replaces its buffers.
    places = [
        (name, model.get_submodule(path.rpartition(".")[0]), path.rpartition(".")[2])
        for name, path in _match_weights(model, binding.weights, shapes).items()
    ]

    def run(arguments: Mapping[str, Any]) -> Any:
        for name, layer, attribute in places:
            given, weight = arguments[name], getattr(layer, attribute)
            is_alike = given.shape == weight.shape and given.dtype == weight.dtype
            weight.data = given if is_alike else given.view(weight.shape).to(weight.dtype)
        inputs = {name: arguments[name] for name in binding.inputs}
        for name in binding.dimensionless:
            inputs[name] = inputs[name].view(())
        for name in binding.overwritten:
            inputs[name] = inputs[name].clone()
        return outputs_in(model(*inputs.values()))

    return run


def outputs_in(result: Any) -> list[Any]:
    """The leaves of what a model returned, as in `output, (hidden, cell)`."""
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, tuple | list):
        return [leaf for part in result for leaf in outputs_in(part)]
    return [] if result is None else [result]


def draw_inputs(folder: Path, seed: int, sizes: Mapping[str, int], inputs: Mapping[str, torch.Tensor]) -> None:
    """For a task's generate.py: fills `inputs` from the problem's own `get_inputs`, and from a new model's weights."""
    problem = _problem_in(folder)
    if problem is None:
        raise ValueError("reference.py lacks the `hone_binding` that hone init wrote")
    with OnDevice("cpu"):
        problem.resize(sizes)
        torch.manual_seed(seed)
        binding = Binding(**problem.module.hone_binding)
        drawn = dict(zip(binding.inputs, problem.module.get_inputs(), strict=True))
        if inputs.keys() & binding.weights:
            weights = tensors_of(problem.build(problem.module.Model, seed))
            drawn |= {name: weights[path].detach() for name, path in binding.weights.items()}
    for name, tensor in inputs.items():
        tensor.copy_(drawn[name].reshape(tensor.shape))


@functools.cache
def _problem_in(folder: Path) -> Problem | None:
    file = folder / "reference.py"
    source = file.read_text(encoding="utf-8") if file.exists() else ""
    return Problem(source, str(file)) if "\nhone_binding = " in source else None


@functools.cache
def _repeated_names(module: ModuleType, problem: Problem) -> list[str]:
    """The sizes that a solution copied from the top of the problem's file, which must change with the problem's."""

    def is_repeated(own: object, theirs: object) -> bool:
        if isinstance(own, torch.Tensor) and isinstance(theirs, torch.Tensor):
            return own.shape == theirs.shape
        return type(own) is type(theirs) and isinstance(own, int | float | tuple | list) and repr(own) == repr(theirs)

    return [name for name, theirs in problem.as_written.items() if is_repeated(vars(module).get(name), theirs)]


def _binding_by_names(model: nn.Module, signature: Signature) -> Binding:
    """For a task that is no import: `conv.weight` is the argument `conv_weight`, and `forward` names its inputs."""
    known = [argument.name for argument in signature.arguments if argument.role != "out"]
    weights = {path.replace(".", "_"): path for path in tensors_of(model) if path.replace(".", "_") in known}
    inputs = []
    for parameter in inspect.signature(model.forward).parameters.values():
        if parameter.name in known:
            inputs.append(parameter.name)
        elif parameter.default is parameter.empty:
            raise ValueError(f"`forward` takes '{parameter.name}', which is none of the task's: {', '.join(known)}")
        else:
            break
    return Binding(inputs, weights)


def _match_weights(model: nn.Module, paths: Mapping[str, str], shapes: Mapping[str, tuple[int, ...]]) -> dict[str, str]:
    """Pairs arguments with the paths of tensors of their shape: by path; then by the path's last name; then in order.

    Order is reliable because KernelBench gives two models equal weights only if they draw them in the same order.
    """

    def squeezed(shape: tuple[int, ...]) -> list[int]:
        return [extent for extent in shape if extent != 1]

    unbound = tensors_of(model)
    rules: list[Callable[[str, str], bool]] = [
        lambda wanted, path: path == wanted,
        lambda wanted, path: path.split(".")[-1] == wanted.split(".")[-1],
        lambda _, path: isinstance(unbound[path], nn.Parameter),
    ]
    bound: dict[str, str] = {}
    for rule in rules:
        for name, wanted in paths.items():
            fitting = (
                path
                for path in unbound
                if rule(wanted, path) and squeezed(unbound[path].shape) == squeezed(shapes[name])
            )
            if name not in bound and (path := next(fitting, None)):
                bound[name] = path
                del unbound[path]

    missing = [f"{paths[name]} {list(shapes[name])}" for name in paths if name not in bound]
    spare = [f"{path} {list(tensor.shape)}" for path, tensor in unbound.items() if isinstance(tensor, nn.Parameter)]
    if missing and spare:
        raise ValueError(
            f"the model has no parameter for the task's {', '.join(missing)}, and its own {', '.join(spare)} "
            "would get no values; keep the names and shapes of the problem's parameters"
        )
    return bound
