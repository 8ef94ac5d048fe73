"""Chains of cheap operations between a module's children, such as `act(gate) * up`, which one kernel can fuse."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import fx, nn

from ..tracing import Tracer, has_effects, is_pointwise, name_of
from .sandbox import Guard, Sandbox

_ROW_WISE = {"softmax", "log_softmax", "layer_norm", "rms_norm"}
_ALSO_CHEAP = {"gelu", "silu", "to", "float", "type_as", "mean", "sum", "var", "amax", *_ROW_WISE}


@dataclass(frozen=True)
class Chain:
    nodes: list[fx.Node]  # only the last is used outside
    inputs: list[fx.Node]
    function: Callable[..., Any]

    @property
    def label(self) -> str:
        return "_".join(list(dict.fromkeys(map(name_of, self.nodes)))[:4])


def is_cheap(node: fx.Node) -> bool:
    return is_pointwise(node) or (node.op.startswith("call") and name_of(node) in _ALSO_CHEAP)


def trace_forward(
    module: nn.Module, names: Sequence[str], is_inlined: Callable[[nn.Module], bool]
) -> tuple[fx.Graph, list[Guard]] | None:
    """A graph that takes the module and then the named tensors, and the conditions under which it is the forward.

    None if the forward branches on what it computes, or if something works in place, so that no operation may be moved.
    """

    def traced_by(tracer: Tracer) -> tuple[fx.Graph, list[Guard]] | None:
        guards: list[Guard] = []

        def attribute(owner: fx.Proxy, name: str) -> fx.Proxy:
            """A call of `owner.relu` would be recorded as that of a tensor's method."""
            return tracer.create_proxy("call_function", getattr, (owner, name), {})

        def forward(own: fx.Proxy, *tensors: fx.Proxy) -> Any:
            sandbox = Sandbox(guards, lambda path: functools.reduce(attribute, path, own), is_inlined)
            return sandbox.run_forward(module, *tensors)

        try:
            return tracer.record(forward, ["hone_module", *names]), guards
        except Exception:
            return None

    traced = traced_by(Tracer())
    if traced is None or any(map(has_effects, traced[0].nodes)) or not find_chains(traced[0]):
        return None
    # A child may return None, and no tracer sees an `if` on that. The forward must then fail, or do the same.
    steps = list(map(name_of, traced[0].nodes))
    results = [node for node in traced[0].nodes if name_of(node) in ("__call__", "getitem")]
    variants = filter(None, (traced_by(_TracerWithNone(result.name)) for result in results))
    return traced if all(list(map(name_of, graph.nodes)) == steps for graph, _ in variants) else None


class _TracerWithNone(Tracer):
    """Gives None for the node of this name."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def proxy(self, node: fx.Node) -> Any:
        return None if node.name == self._name else super().proxy(node)


def find_chains(graph: fx.Graph) -> list[Chain]:
    chains: list[Chain] = []
    free = [node for node in graph.nodes if is_cheap(node)]
    while free:
        nodes = [free.pop()]
        for earlier in reversed(free):
            if earlier.users and all(user in nodes for user in earlier.users):
                nodes.insert(0, earlier)
        free = [node for node in free if node not in nodes]
        if len(nodes) > 1 or name_of(nodes[0]) in _ROW_WISE:
            chains.insert(0, _chain_of(nodes))
    return chains


def replace_chains(graph: fx.Graph, detours: Sequence[tuple[Chain, Callable[..., Any]]]) -> Callable[..., Any]:
    """The graph as a function that calls each detour in its chain's place."""
    ends = {chain.nodes[-1]: (chain, detour) for chain, detour in detours}
    gone = {node for chain, _ in detours for node in chain.nodes}
    rewritten = fx.Graph()
    copies: dict[fx.Node, fx.Node] = {}
    for node in graph.nodes:
        if node in ends:
            chain, detour = ends[node]
            copies[node] = rewritten.call_function(detour, tuple(copies[source] for source in chain.inputs))
        elif node not in gone:
            copies[node] = rewritten.node_copy(node, copies.__getitem__)
    return _compile(rewritten)


def _chain_of(nodes: list[fx.Node]) -> Chain:
    inputs = list(dict.fromkeys(source for node in nodes for source in node.all_input_nodes if source not in nodes))
    graph = fx.Graph()
    copies = {source: graph.placeholder(f"x{number}") for number, source in enumerate(inputs)}
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(copies[nodes[-1]])
    return Chain(nodes, inputs, _compile(graph))


def _compile(graph: fx.Graph) -> Callable[..., Any]:
    code = graph.python_code("self")
    scope = dict(code.globals)
    exec(code.src, scope)
    return functools.partial(scope["forward"], None)
