"""Finding a model's sites, without running it."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import CellType, CodeType, FunctionType
from typing import Any

import torch
from torch import Tensor, nn

from ..tracing import trace
from . import chains
from .modules import has_hooks, members_of
from .sandbox import Guard, Path, Sandbox
from .sites import Host, Site, StandIn, has_foreign_forward, site_of


def find_hosts(model: nn.Module) -> list[Host]:
    """A module to which another library has given a `forward` of its own is left alone."""
    hosts = []
    for path, module in model.named_modules():
        if has_foreign_forward(module) or isinstance(module, torch.jit.ScriptModule):
            continue
        place = path or type(module).__name__
        whole = None if module._modules else _whole_module(place, module)
        if not whole or whole.sites[0].problem:
            whole = _helper_functions(place, module) or _chains(place, module) or whole
        hosts += [whole] if whole else []
    return hosts


def _required(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]


def _tensors_of(names: Sequence[str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Tensor, ...] | None:
    """The arguments in order, if the call has tensors for these parameters and leaves the others at their defaults."""
    values = (*args, *[kwargs.get(name) for name in names[len(args) :]])
    fits = len(args) + len(kwargs) == len(names) and all([isinstance(value, Tensor) for value in values])
    return values if fits else None


def _whole_module(place: str, module: nn.Module) -> Host | None:
    original = type(module).forward
    inputs = _required(original)[1:]
    if not inputs:
        return None
    weights = {name: value for name, value in members_of(module).items() if isinstance(value, Tensor)}

    guards: list[Guard] = []

    def function(*tensors: Any) -> Any:
        traced: dict[Path, Any] = {
            (name,): tensor for name, tensor in zip(weights, tensors[len(inputs) :], strict=True)
        }
        return Sandbox(guards, traced.get).run_forward(module, *tensors[: len(inputs)])

    names = ["x" if inputs == ["input"] else name for name in inputs]
    names += [f"own_{name}" if name in names else name for name in weights]
    site = site_of(place, type(module).__name__, names, function, list(weights.values()))
    weight_names = list(weights)

    def rewrite(stand_ins: Mapping[Site, StandIn]) -> Callable[..., Any]:
        stand_in = stand_ins[site]

        def forward(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
            tensors = _tensors_of(inputs, args, kwargs)
            own = [getattr(module, name) for name in weight_names]
            if tensors is None or any([weight is None for weight in own]):
                return original(module, *args, **kwargs)
            return stand_in((*tensors, *own), lambda: original(module, *args, **kwargs))

        return forward

    return Host(module, [site], rewrite, guards)


def _helper_functions(place: str, module: nn.Module) -> Host | None:
    original = type(module).forward
    inner = inspect.unwrap(original)
    if not isinstance(inner, FunctionType):
        return None
    scope = inner.__globals__
    helpers: dict[str, Site] = {}
    guards: list[Guard] = []
    for name in _names_in(inner.__code__):
        if parameters := _parameters_of_helper(scope.get(name)):
            own: list[Guard] = []
            site = site_of(f"{place}: {name}", name, parameters, functools.partial(_run_helper, own, scope, name))
            if not site.problem:
                helpers[name] = site
                guards += own

    def rewrite(stand_ins: Mapping[Site, StandIn]) -> Callable[..., Any]:
        swapped = {name: site for name, site in helpers.items() if site in stand_ins}
        return _with_globals(
            original, {name: _detour(scope[name], site.names, stand_ins[site]) for name, site in swapped.items()}
        )

    return Host(module, list(helpers.values()), rewrite, guards) if helpers else None


def _names_in(code: CodeType) -> list[str]:
    nested = [name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names_in(constant)]
    return list(dict.fromkeys([*code.co_names, *nested]))


def _parameters_of_helper(value: object) -> list[str]:
    """A helper is a function that is not PyTorch's. Hugging Face's `kernels` turns one into a module without state."""
    if isinstance(value, nn.Module):
        return [] if value._modules or has_foreign_forward(value) else _required(value.forward)
    is_helper = isinstance(value, FunctionType) and (value.__module__ or "").partition(".")[0] != "torch"
    return _required(value) if is_helper else []  # type: ignore[arg-type]


def _run_helper(guards: list[Guard], scope: dict[str, Any], name: str, *tensors: Any) -> Any:
    return Sandbox(guards).run_global(scope, name, *tensors)


def _detour(function: Callable[..., Any], names: Sequence[str], stand_in: StandIn) -> Callable[..., Any]:
    def detour(*args: Any, **kwargs: Any) -> Any:
        tensors = _tensors_of(names, args, kwargs)
        return function(*args, **kwargs) if tensors is None else stand_in(tensors, lambda: function(*tensors))

    return detour


def _with_globals(function: Any, changes: Mapping[str, object]) -> FunctionType:
    """A copy that sees these globals. Of a decorated function, the decorator is copied around the copy."""
    scope, cells = function.__globals__, function.__closure__
    if inner := getattr(function, "__wrapped__", None):
        cells = tuple(CellType(_with_globals(inner, changes)) if c.cell_contents is inner else c for c in cells or ())
    else:
        # Given a name, torch.compile would look the globals up in the module of that name.
        scope = {name: value for name, value in {**scope, **changes}.items() if name != "__name__"}
    twin = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def _chains(place: str, module: nn.Module) -> Host | None:
    original = type(module).forward
    inputs = _required(original)[1:]
    has_defaults = len(inputs) + 1 != len(inspect.signature(original).parameters)
    traced = None if has_defaults else chains.trace_forward(module, inputs, functools.cache(_is_link))
    if traced is None:
        return None
    graph, guards = traced
    found = {}
    for chain in chains.find_chains(graph):
        names = [f"x{number}" for number in range(len(chain.inputs))]
        found[site_of(f"{place}: {chain.label}", chain.label, names, chain.function)] = chain

    def rewrite(stand_ins: Mapping[Site, StandIn]) -> Callable[..., Any]:
        swapped = {site: chain for site, chain in found.items() if site in stand_ins}
        detours = [(chain, _detour(chain.function, site.names, stand_ins[site])) for site, chain in swapped.items()]
        rewritten = chains.replace_chains(graph, detours)

        def forward(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
            tensors = _tensors_of(inputs, args, kwargs)
            return original(module, *args, **kwargs) if tensors is None else rewritten(module, *tensors)

        return forward

    return Host(module, list(found), rewrite, guards)


def _is_link(module: nn.Module) -> bool:
    """Whether it is an activation or the like, which can become part of its parent's chain."""
    if module._modules or has_hooks(module) or has_foreign_forward(module):
        return False
    host = _whole_module("", module)
    if host is None or host.sites[0].problem or host.sites[0].weights:
        return False
    if any(guard.place.path == ("training",) for guard in host.guards):
        return False
    graph = trace(host.sites[0].function, host.sites[0].names)
    return all(chains.is_cheap(node) for node in graph.nodes if node.op.startswith("call"))
