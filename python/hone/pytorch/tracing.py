"""A function of tensors as a graph that holds at every size, and that graph as source code."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch.utils._python_dispatch import TorchDispatchMode

_MOST_QUESTIONS = 6


class Untraceable(Exception):
    """Its text says why, and completes "it ..."."""


class _Unanswered(Exception):
    pass


class _NoRandomNumbers(TorchDispatchMode):
    """A trace would keep one draw for good."""

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if torch.Tag.nondeterministic_seeded in function.tags:
            raise Untraceable("is random")
        return function(*args, **(kwargs or {}))


def _in_place(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """`a += b` is a plain sum only where nothing else can see the memory of `a`."""

    def assign(self: Any, other: Any) -> Any:
        if not all(is_pointwise(node) or name_of(node) in ("mean", "sum") for node in (self.node, *self.node.users)):
            raise Untraceable("works in place")
        self.node = operation(self, other).node
        return self

    return assign


class _Proxy(fx.Proxy):
    __iadd__, __isub__, __imul__ = map(_in_place, (operator.add, operator.sub, operator.mul))
    __itruediv__, __ipow__, __imod__ = map(_in_place, (operator.truediv, operator.pow, operator.mod))
    __ifloordiv__, __iand__, __ior__ = map(_in_place, (operator.floordiv, operator.and_, operator.or_))


class Tracer(fx.proxy.GraphAppendingTracer):
    """Answers each `if` on a tensor or a size from a list."""

    def __init__(self, answers: Sequence[bool] = ()) -> None:
        super().__init__(fx.Graph())
        self._answers = list(answers)

    def record(self, function: Callable[..., Any], names: Sequence[str]) -> fx.Graph:
        with _NoRandomNumbers():
            returned = function(*(self.proxy(self.graph.placeholder(name)) for name in names))
        self.graph.output(self.create_arg(returned))
        return self.graph

    def proxy(self, node: fx.Node) -> Any:
        return _Proxy(node, self)

    def to_bool(self, obj: fx.Proxy) -> bool:
        if not self._answers:
            raise _Unanswered
        return self._answers.pop(0)

    def create_arg(self, a: Any) -> Any:
        if isinstance(a, torch.Tensor):
            raise Untraceable("uses a tensor that is neither an argument nor a weight")
        return super().create_arg(a)


def trace(function: Callable[..., Any], names: Sequence[str]) -> fx.Graph:
    """The function may branch on its tensors only to refuse them, as in `assert x.dim() == 4`."""
    graphs = []
    pending: list[tuple[bool, ...]] = [()]
    while pending:
        answers = pending.pop()
        try:
            graphs.append(Tracer(answers).record(function, names))
        except _Unanswered:
            if len(answers) == _MOST_QUESTIONS:
                raise Untraceable("branches on its input") from None
            pending += [(*answers, False), (*answers, True)]
        except Untraceable:
            raise
        except Exception as error:
            if not answers or type(error) not in (AssertionError, ValueError):
                raise Untraceable(f"cannot be traced: {error}".partition("\n")[0]) from error
    if any(has_effects(node) for graph in graphs for node in graph.nodes):
        raise Untraceable("works in place")
    for graph in graphs:
        graph.eliminate_dead_code()
    if len(set(map(str, graphs))) != 1:
        raise Untraceable("branches on its input")
    return graphs[0]


def name_of(node: fx.Node) -> str:
    return node.target if isinstance(node.target, str) else getattr(node.target, "__name__", "")


def has_effects(node: fx.Node) -> bool:
    if node.op not in ("call_function", "call_method"):
        return False
    home = getattr(node.target, "__module__", None) or ""
    in_place = re.fullmatch(r".*[^_]_", name_of(node)) and home != "_operator"
    return bool(in_place or node.kwargs.get("inplace") or "out" in node.kwargs or "distributed" in home)


def is_pointwise(node: fx.Node) -> bool:
    if node.op not in ("call_function", "call_method"):
        return False
    overloads: Any = getattr(torch.ops.aten, name_of(node), None)
    names = overloads.overloads() if hasattr(overloads, "overloads") else []
    return name_of(node) == "truediv" or any(torch.Tag.pointwise in getattr(overloads, name).tags for name in names)


def run_of(source: str) -> Callable[..., Any]:
    scope: dict[str, Any] = {}
    exec(source, scope)
    run: Callable[..., Any] = scope["run"]
    return run


def faithful_source(function: Callable[..., Any], examples: Mapping[str, Any]) -> str:
    """The source of its trace, which must give the function's own results on the examples."""
    source = source_of(trace(function, list(examples)))
    try:
        with torch.no_grad():
            traced, expected = run_of(source)(*examples.values()), function(*examples.values())
        torch.testing.assert_close(traced, expected, equal_nan=True)
    except Exception as error:
        raise Untraceable("differs from its trace") from error
    return source


def source_of(graph: fx.Graph) -> str:
    """A file that defines the graph as `run`."""
    code = graph.python_code("self")
    text = re.sub(r"; +(\w+ = )+None$", "", code.src.strip(), flags=re.MULTILINE)
    text = re.sub(r"\Adef forward\(self(, )?", "def run(", text)
    used = {name for name in code.globals if re.search(rf"(?<![\w.]){name}\b", text)}
    if foreign := used - {"torch", "inf", "nan", "device"}:
        raise Untraceable(f"calls {', '.join(sorted(foreign))}")
    homes = {"inf": "math", "nan": "math", "device": "torch"}
    imports = ["import torch", *(f"from {home} import {name}" for name, home in homes.items() if name in used)]
    return "\n".join(imports) + "\n\n\n" + text + "\n"
