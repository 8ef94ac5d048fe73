"""Cuts an ATen graph into regions: the element-wise work and reductions between its products and other operators."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import fx

from . import nodes
from .nodes import bytes_of, elements_of, name_of, operands_of, tensors_of
from .substitute import Substitute

LEAST_BYTES = {"cpu": 1 << 16, "cuda": 1 << 23}
"""A region that moves fewer takes little more time than a launch."""
_MOST_TENSORS = 24


@dataclass(frozen=True)
class Region:
    nodes: list[fx.Node]  # in the graph's order, with the views and constants that they read
    inputs: list[fx.Node]
    outputs: list[fx.Node]
    name: str
    obstacle: str  # why it must stay Inductor's, or ""
    substitute: Substitute | None = None

    @property
    def bytes_moved(self) -> int:
        return sum(map(bytes_of, (*self.inputs, *self.outputs)))


def regions_of(graph: fx.Graph) -> list[Region]:
    """Each can become one node without a cycle. They share only views and constants."""
    cutter = Cutter(graph)
    return [cutter.region_of(group) for group in cutter.groups()]


class Cutter:
    def __init__(self, graph: fx.Graph) -> None:
        self.order = {node: place for place, node in enumerate(graph.nodes)}
        self._has_convolution = has_convolution(graph.nodes)
        covered = set(filter(nodes.has_formula, graph.nodes))
        # These cost nothing, so each region that reads one gets a copy.
        self.free = {node for node in covered if nodes.is_view(node)} | nodes.constants_of(graph)
        casts = filter(nodes.is_widening, covered)
        self.free |= {cast for cast in casts if all(reader in covered for reader in self.readers(cast))}
        self.work = sorted(covered - self.free, key=self.order.__getitem__)

    def groups(self) -> list[list[fx.Node]]:
        """Work at one level belongs together if one part reads the other, or both read a tensor of their own size."""
        levels = self._levels()
        leaders: dict[tuple[fx.Node, int], tuple[fx.Node, int]] = {}

        def leader(member: tuple[fx.Node, int]) -> tuple[fx.Node, int]:
            while leaders.setdefault(member, member) != member:
                leaders[member] = member = leaders[leaders[member]]
            return member

        work = set(self.work)
        for node in self.work:
            for source in (source for operand in operands_of(node) for source in self.sources(operand)):
                is_neighbour = source in work and levels[source] == levels[node]
                if is_neighbour or elements_of(source) >= max(map(elements_of, (node, *operands_of(node)))):
                    leaders[leader((source, levels[node]))] = leader((node, levels[node]))
        groups = defaultdict(list)
        for node in self.work:
            groups[leader((node, levels[node]))].append(node)
        return list(groups.values())

    def region_of(self, group: list[fx.Node], least_bytes: int | None = None) -> Region:
        least_bytes = LEAST_BYTES[tensors_of(group[0])[0].device.type] if least_bytes is None else least_bytes
        members = set(group)
        inside: dict[fx.Node, None] = {}
        inputs: dict[fx.Node, None] = {}

        def visit(node: fx.Node) -> None:
            if node not in members and node not in self.free:
                inputs[node] = None
            elif node not in inside:
                for operand in operands_of(node):
                    visit(operand)
                inside[node] = None

        for node in group:
            visit(node)
        outputs = [node for node in group if not members.issuperset(self.readers(node))]
        if not inputs or sum(map(bytes_of, (*inputs, *outputs))) < least_bytes:
            name, obstacle = "small regions", "each takes little more than a launch"
        elif all(name_of(node) == "convert_element_type" for node in group):
            name, obstacle = "casts", "there is nothing to fuse"
        else:
            name, obstacle = _name_of(group), self._obstacle(group, list(inputs), outputs)
        return Region(list(inside), list(inputs), outputs, name, obstacle)

    def _levels(self) -> dict[fx.Node, int]:
        """A path that leaves the work and comes back climbs, so the work of one level can run at once."""
        work = set(self.work)
        levels: dict[fx.Node, int] = {}
        for node in self.order:
            leaves = node not in work and node not in self.free
            sources = [source for operand in node.all_input_nodes for source in self.sources(operand)]
            levels[node] = max((levels[source] + (leaves and source in work) for source in sources), default=0)
        for node in reversed(self.work):
            readers = self.readers(node)
            # What a backward pass recomputes is ready from the start, but belongs with its first reader.
            if not nodes.is_reduction(node) and all(r in work and elements_of(r) <= elements_of(node) for r in readers):
                levels[node] = min((levels[reader] for reader in readers), default=levels[node])
        return levels

    def readers(self, node: fx.Node) -> list[fx.Node]:
        return [reader for user in node.users for reader in (self.readers(user) if user in self.free else [user])]

    def sources(self, node: fx.Node) -> list[fx.Node]:
        """The node itself, unless it is free."""
        return [source for one in operands_of(node) for source in self.sources(one)] if node in self.free else [node]

    def _obstacle(self, group: list[fx.Node], inputs: list[fx.Node], outputs: list[fx.Node]) -> str:
        """A region is timed alone, which says nothing where Inductor would not run it alone and in this layout."""
        edge = [*inputs, *outputs]
        moved = sum(map(bytes_of, edge))
        if len(edge) > _MOST_TENSORS:
            return f"it has over {_MOST_TENSORS} tensors"
        if edge[0].meta["val"].is_cuda and moved > _most_bytes(edge[0].meta["val"].device):
            return "checking it would take too much memory"
        if (
            self._has_convolution
            and not has_convolution(group)
            and any(tensors_of(node)[0].dim() >= 4 for node in edge)
        ):
            return "Inductor chooses its layout for a convolution"
        if any(nodes.memory_order(tensors_of(node)[0]) is None for node in outputs):
            return "its result has gaps in memory"
        neighbours = [(node, node) for node in inputs if name_of(node) != "index_put"]  # That writes in place.
        neighbours += [(output, reader) for output in outputs for reader in self.readers(output)]
        fused = {
            own: other
            for own, other in neighbours
            if nodes.is_fused_by_inductor(other) and not nodes.has_formula(other)
        }
        if 8 * sum(map(bytes_of, fused)) > moved:
            other = fused[max(fused, key=bytes_of)]
            return f"Inductor fuses it with {name_of(other) or name_of(other.all_input_nodes[0])}"
        return ""


def _most_bytes(gpu: torch.device) -> float:
    """The judge holds several sets of inputs with their answers in f64, beside the model."""
    return float(torch.cuda.get_device_properties(gpu).total_memory / 32)


def has_convolution(some: Iterable[fx.Node]) -> bool:
    return any("convolution" in name_of(node) for node in some)


def _name_of(group: list[fx.Node]) -> str:
    """The module in which it ends, and its first operators."""

    def operator_of(node: fx.Node) -> str:
        if nodes.is_attention(node):
            return "attention"
        called = node.meta.get("original_aten", node.target)
        return (
            str(getattr(called, "overloadpacket", called).__name__)
            .strip("_")
            .removeprefix("native_")
            .removesuffix("_legit_no_training")
        )

    stack = group[-1].meta.get("nn_module_stack") or group[-1].meta.get("fwd_nn_module_stack") or {"": ("", "")}
    _, kind = list(stack.values())[-1]
    module = getattr(kind, "__name__", kind).rpartition(".")[2]
    named = sorted((node for node in group if name_of(node)), key=lambda node: not nodes.is_product(node))
    telling = [
        name for name in dict.fromkeys(map(operator_of, named)) if name not in ("to_copy", "convert_element_type")
    ]
    return f"{module}: {' '.join(telling[:4])}".removeprefix(": ")
